#include "learning/job/job_origin.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "config/names.hpp"
#include "learning/data/formats.hpp"
#include "learning/storage/model_source.hpp"
#include "learning/storage/summary.hpp"

namespace troupe::internal {
namespace {

template <class Action>
auto under_key(std::string_view key, Action action) {
  try {
    return action();
  } catch (const error& cause) {
    throw error(cause.kind(), fmt::format("{}: {}", key, cause.what()));
  }
}

/// Empty for weights that Troupe did not write.
std::string preprocessing_in(const safetensors_file& file) {
  const auto found = file.metadata().find(std::string(preprocessing_key));
  return found == file.metadata().end() ? "" : found->second;
}

/// A model's preprocessing, or its run's if it lies in one, which also knows the rows.
std::string with_history(const named_weights& model) {
  const std::filesystem::path run = run_holding(model.path);
  const std::string runs =
      run.empty() ? "" : read_run_label(run).value_or(run_label{}).preprocessing;
  return runs.empty() || is_of_format_1(runs) ? preprocessing_in(model.file) : runs;
}

std::string record_of_paths(const std::vector<std::filesystem::path>& paths) {
  std::uint64_t hash = 0;
  for (const std::filesystem::path& path : paths) {
    const std::string plain = path.lexically_normal();
    hash = XXH3_64bits_withSeed(plain.data(), plain.size(), hash);
  }
  return fmt::format("{:016x} ", hash);
}

/// A finished run is still held to what it started from, lest it pass for one that started from
/// today's weights.
bool may_have_changed(const std::filesystem::path& origin, const std::filesystem::path& out) {
  std::error_code ignored;
  return !std::filesystem::exists(origin, ignored) ||
         (!run_holding(origin).empty() &&
          read_summary(out).value_or(run_summary{}).status != "finished");
}

/// The keys of some models' tables.
class table_keys {
 public:
  void add(const safetensors_file& file) {
    for (const tensor_header& tensor : files_.emplace_back(file).tensors()) {
      if (tensor.name.ends_with(".keys"))
        tables_.push_back(file.keys_in_place(tensor.name));
    }
  }

  bool operator()(std::uint64_t key) const {
    return std::ranges::any_of(tables_,
                               [key](auto keys) { return std::ranges::binary_search(keys, key); });
  }

 private:
  std::vector<safetensors_file> files_;
  std::vector<std::span<const std::uint64_t>> tables_;
};

/// Opens the run's model only if it is asked.
key_lookup keys_of_run(std::filesystem::path run) {
  return [run = std::move(run),
          keys = std::make_shared<std::optional<table_keys>>()](std::uint64_t key) {
    if (!*keys)
      under_key("train.continue_from", [&] { keys->emplace().add(open_model(run).file); });
    return (**keys)(key);
  };
}

/// Follows each source through the layers, as far as the first weights that it reaches.
class reading_check {
 public:
  reading_check(const graph& model, const preprocessor& ours, const named_weights& from)
      : ours_(ours),
        theirs_(load_preprocessor(preprocessing_in(from.file))),
        file_(from.path.string()) {
    for (const source& offered : model.sources)
      differences_.push_back(difference_in(offered));
  }

  /// `is_loaded` says whether the layer's weights come from this file.
  void add(const graph_layer& node, bool is_loaded) {
    std::string difference;
    for (const std::size_t input : node.input_numbers)
      difference = difference.empty() ? differences_[input] : difference;
    if (is_loaded && node.table && theirs_->describe_keys() != ours_.describe_keys()) {
      throw refuse(node,
                   fmt::format("its keys were made with {}, and are made with {} here",
                               excerpt(theirs_->describe_keys()), excerpt(ours_.describe_keys())));
    }
    // A table finds its rows by key, whatever the columns, but hands them on in their order.
    const bool depends_on_order = !node.table || ours_.columns().empty();
    if (is_loaded && depends_on_order && !difference.empty())
      throw refuse(node, difference);
    const bool hands_on = node.table ? node.output.size() > 1 : node.uses.empty();
    differences_.push_back(hands_on ? difference : "");
  }

  /// For the last layer with weights, if they come from this file.
  void require_same_classes(const graph_layer& node) const {
    const std::vector<std::string>& before = theirs_->classes();
    const std::vector<std::string>& now = ours_.classes();
    for (std::size_t number = 0; number < std::min(now.size(), before.size()); ++number) {
      if (now[number] != before[number] && std::ranges::count(before, now[number]) > 0) {
        throw refuse(node, fmt::format("its class {} was \"{}\", and is \"{}\" here", number,
                                       excerpt(before[number]), excerpt(now[number])));
      }
    }
  }

 private:
  std::string difference_in(const source& offered) const {
    const auto before = std::ranges::find(theirs_->sources(), offered.name, &source::name);
    if (before == theirs_->sources().end() || theirs_->name() != ours_.name() ||
        theirs_->describe_source(*before) == ours_.describe_source(offered))
      return {};
    return fmt::format("its source {} was {}, and is {} here", offered.name,
                       excerpt(theirs_->describe_source(*before)),
                       excerpt(ours_.describe_source(offered)));
  }

  error refuse(const graph_layer& node, std::string_view difference) const {
    return bad_input(
        "train.init_from: the weights of '{}' in {} do not fit this job's data: {}; read the data "
        "as "
        "that model did, or give the layer another name to start it afresh",
        node.name, file_, difference);
  }

  const preprocessor& ours_;
  std::shared_ptr<const preprocessor> theirs_;
  std::string file_;
  /// For each source and then each layer: how what it gives is read otherwise now, if it is.
  std::vector<std::string> differences_;
};

}  // namespace

job_origin::job_origin(const train_spec& train, const std::filesystem::path& out)
    : resumed(out.empty() ? std::nullopt : read_run_label(out)) {
  std::vector<std::filesystem::path> paths = train.init_from;
  if (!train.continue_from.empty())
    paths.push_back(train.continue_from);
  const std::string start = record_of_paths(paths);
  is_detached = resumed && resumed->origin.starts_with(start) && newest_checkpoint_step(out) &&
                std::ranges::any_of(paths, [&](auto& path) { return may_have_changed(path, out); });
  if (is_detached) {
    record = resumed->origin;
    earlier_updates = std::strtoull(record.c_str() + start.size(), nullptr, 10);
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
        under_key("train.continue_from", [&] { return open_to_continue(train.continue_from); });
    continued.emplace(std::move(opened.saved));
    add_note("train.continue_from", opened.note);
  }
  for (const std::filesystem::path& path : train.init_from) {
    const opened_model opened = under_key("train.init_from", [&] { return open_model(path); });
    weights.push_back({opened.path, opened.file});
    add_note("train.init_from", opened.note);
  }
  earlier_updates = continued ? continued->content().where.updates : 0;
  record = start + std::to_string(earlier_updates);
}

data_request job_origin::request_data(const job& spec) const {
  data_request request{.labels = labels_of(spec.model.options),
                       .seed = spec.train.seed,
                       .shuffles = spec.train.shuffle};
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
  table_keys keys;
  for (const named_weights& each : weights) {
    if (preprocessing_in(each.file).empty())
      continue;
    request.borrowed_preprocessing = with_history(each);
    under_key("train.init_from", [&] { keys.add(each.file); });
    request.knows_key = keys;
  }
  request.starts_from_foreign_weights = !weights.empty() && request.borrowed_preprocessing.empty();
  // A run's data was held to those keys when it began.
  if (resumed)
    request.knows_key = nullptr;
  return request;
}

void job_origin::require_read_alike(const graph& model, const starting_values& initial,
                                    const preprocessor& ours) const {
  for (std::size_t file = 0; file < weights.size(); ++file) {
    if (preprocessing_in(weights[file].file).empty())
      continue;
    reading_check check(model, ours, weights[file]);
    const graph_layer* last_loaded = nullptr;
    for (const graph_layer& node : model.layers) {
      const bool is_loaded = initial.takes_from(file, node);
      check.add(node, is_loaded);
      if (node.table || !node.uses.empty())
        last_loaded = is_loaded ? &node : nullptr;
    }
    if (last_loaded != nullptr)
      check.require_same_classes(*last_loaded);
  }
}

}  // namespace troupe::internal
