#include "learning/job/job_origin.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "learning/base/under_key.hpp"
#include "learning/net/losses/tasks.hpp"
#include "learning/recipes/recipe.hpp"
#include "learning/storage/model_file.hpp"
#include "learning/storage/model_source.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/summary.hpp"
#include "learning/store/any_path.hpp"
#include "learning/tables/stored_keys.hpp"

namespace troupe::internal {
namespace {

/// A model's preprocessing, or its run's if it lies in one, which also knows the rows.
std::string with_history(const named_weights& model) {
  const std::filesystem::path run = run_holding(model.path);
  const std::string runs =
      run.empty() ? "" : read_run_label(run).value_or(run_label{}).preprocessing;
  return runs.empty() || is_of_format_1(runs) ? preprocessing_of(model.file) : runs;
}

std::uint64_t hash_of_paths(const std::vector<std::filesystem::path>& paths) {
  std::uint64_t hash = 0;
  for (const std::filesystem::path& path : paths) {
    const std::string plain = path.lexically_normal();
    hash = XXH3_64bits_withSeed(plain.data(), plain.size(), hash);
  }
  return hash;
}

/// A finished run is still held to what it started from, lest it pass for one that started from
/// today's weights.
bool may_have_changed(const std::filesystem::path& origin, const std::filesystem::path& out) {
  if (run_holding(origin).empty())
    return !path_exists(origin);
  return read_summary(out).value_or(run_summary{}).status != "finished";
}

void add_tables_of(const safetensors_file& file, stored_keys& keys) {
  for (const tensor_header& tensor : file.tensors()) {
    if (tensor.name.ends_with(".keys"))
      keys.add(file, tensor.name);
  }
}

/// Opens the run's model only if it is asked.
key_lookup keys_of_run(std::filesystem::path run) {
  return [run = std::move(run),
          keys = std::make_shared<std::optional<stored_keys>>()](std::uint64_t key) {
    if (!*keys)
      under_key(continue_from_key, [&] { add_tables_of(open_model(run).file, keys->emplace()); });
    return (**keys)(key);
  };
}

}  // namespace

job_origin::job_origin(const train_spec& train, const std::filesystem::path& out)
    : resumed(out.empty() ? std::nullopt : read_run_label(out)) {
  std::vector<std::filesystem::path> paths = train.init_from;
  if (!train.continue_from.empty())
    paths.push_back(train.continue_from);
  record.paths_hash = hash_of_paths(paths);
  is_detached = resumed && resumed->origin && resumed->origin->paths_hash == record.paths_hash &&
                newest_checkpoint_step(out) &&
                std::ranges::any_of(paths, [&](auto& path) { return may_have_changed(path, out); });
  if (is_detached) {
    record = *resumed->origin;
    notes.emplace_back(
        "the run keeps what it took from train.init_from or train.continue_from when it began");
    return;
  }
  const auto add_note = [this](std::string_view key, const std::string& note) {
    if (!note.empty())
      notes.push_back(fmt::format("{}: {}", key, note));
  };
  if (!train.continue_from.empty()) {
    opened_checkpoint opened =
        under_key(continue_from_key, [&] { return open_to_continue(train.continue_from); });
    continued.emplace(std::move(opened.saved));
    add_note(continue_from_key, opened.note);
  }
  for (const std::filesystem::path& path : train.init_from) {
    const opened_model opened = under_key(init_from_key, [&] { return open_model(path); });
    weights.push_back({opened.path, opened.file});
    add_note(init_from_key, opened.note);
  }
  record.earlier_updates = continued ? continued->content().where.updates : 0;
}

data_request job_origin::request_data(const job& spec, const parsing_share& share) const {
  section model = spec.model.options;
  const bool reads_labels = !spec.model.layers.empty() || choose_recipe(model).reads_labels;
  data_request request{.labels = reads_labels ? labels_of(model) : label_kind::none,
                       .seed = spec.train.seed,
                       .shuffles = spec.train.shuffle,
                       .share = share};
  if (reads_labels)
    request.labels_by_name = labels_of_tasks(model);
  if (resumed) {
    request.frozen_globs = resumed->globs;
    request.resumed_preprocessing = resumed->preprocessing;
  }
  if (is_detached)
    request.kept_preprocessing = resumed->preprocessing;
  if (continued) {
    const manifest& earlier = continued->content();
    request.kept_preprocessing = earlier.preprocessing;
    if (const auto seed = earlier.identity.find("train.seed"); seed != earlier.identity.end())
      request.continued_seed = std::strtoull(seed->second.c_str(), nullptr, 10);
    request.knows_key = keys_of_run(spec.train.continue_from);
  }
  stored_keys keys;
  for (const named_weights& each : weights) {
    if (preprocessing_of(each.file).empty())
      continue;
    request.borrowed_preprocessing = with_history(each);
    under_key(init_from_key, [&] { add_tables_of(each.file, keys); });
    request.knows_key = keys;
  }
  request.starts_from_foreign_weights = !weights.empty() && request.borrowed_preprocessing.empty();
  // A run's data was held to those keys when it began.
  if (resumed)
    request.knows_key = nullptr;
  return request;
}

}  // namespace troupe::internal
