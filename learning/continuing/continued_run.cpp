#include "learning/continuing/continued_run.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "config/names.hpp"
#include "learning/net/graph/feature_names.hpp"
#include "learning/storage/table_storage.hpp"

namespace troupe::internal {
namespace {

/// With a table's name after it, the entry that lists the dropped features whose rows it still has.
/// A key does not show its feature, so those rows cannot be removed.
constexpr std::string_view left_rows_entry = "train.continue_from, its unused rows in ";

job_identity entries_under(job_identity identity, std::string_view prefix) {
  std::erase_if(identity, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
  return identity;
}

/// Without the weights of tasks, which like a rate may change from run to run.
job_identity model_entries(const job_identity& identity) {
  job_identity entries = entries_under(identity, "model.");
  std::erase_if(entries, [](const auto& entry) {
    return entry.first.starts_with("model.tasks.") && entry.first.ends_with(".weight");
  });
  return entries;
}

std::set<std::string> left_rows_of(const job_identity& identity, const std::string& table) {
  std::set<std::string> features;
  const auto found = identity.find(std::string(left_rows_entry) + table);
  if (found == identity.end())
    return features;
  for (const nlohmann::json& name : nlohmann::json::parse(found->second, nullptr, false)) {
    if (name.is_string())
      features.insert(name.get<std::string>());
  }
  return features;
}

/// Such as `2 features: "age", "city"`.
std::string list_own_features(const model_side& side) {
  constexpr std::size_t most_shown = 50;
  std::vector<std::string> names;
  for (const auto& feature : side.own_features) {
    if (names.size() < most_shown)
      names.push_back(fmt::format("\"{}\"", excerpt(feature.second)));
  }
  return fmt::format("{}: {}{}", count_of(side.own_features.size(), "feature"),
                     fmt::join(names, ", "),
                     names.size() < side.own_features.size() ? ", ..." : "");
}

void require_frozen_features_loaded(const graph& model, std::size_t table,
                                    const std::set<std::string>& loaded_keys) {
  if (!model.tables[table].has_frozen_rows())
    return;
  for (const std::size_t layer : readers_of(model, table)) {
    for (const source_part& part : model.sources[model.layers[layer].input_numbers.front()].parts) {
      if (part.is_frozen && !loaded_keys.contains(key_owner(part))) {
        throw bad_input(
            "the feature \"{}\" is frozen, but that run has no rows for it, so they would stay "
            "zeros; remove its \"frozen\"",
            excerpt(part.feature));
      }
    }
  }
}

double mean_of(std::span<const float> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

continued_run::continued_run(checkpoint saved, const std::optional<graph>& earlier,
                             std::shared_ptr<const graph> model,
                             std::shared_ptr<const optimizer> rule, std::uint64_t seed,
                             job_identity& identity)
    : saved_(std::move(saved)), model_(std::move(model)), rule_(std::move(rule)), seed_(seed) {
  if (earlier && !read_the_same_features(*earlier, *model_))
    follow_features(*earlier, identity);
  else
    keep_all(identity);
  require_state();
  measure_typical_state();
}

void continued_run::keep_all(job_identity& identity) {
  const job_identity& theirs = saved_.content().identity;
  const std::string difference =
      describe_difference(model_entries(identity), "here", model_entries(theirs), "in that run");
  if (!difference.empty())
    throw bad_input("the models differ: {}", difference);
  for (const parameter& tensor : model_->parameters)
    tensors_.push_back(tensor_origin::unchanged(tensor.name, element_count(tensor.dimensions)));
  for (const table_spec& table : model_->tables)
    tables_.emplace_back(table.name);
  identity.merge(entries_under(theirs, left_rows_entry));
}

void continued_run::follow_features(const graph& earlier, job_identity& identity) {
  const model_pair both = pair_models(earlier, *model_);
  tables_ = both.later.kept_tables;
  std::vector<std::set<std::string>> loaded_keys(tables_.size());
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    if (!tables_[table])
      continue;
    const auto stored = std::ranges::find(earlier.tables, *tables_[table], &table_spec::name);
    loaded_keys[table] = key_owners_of(earlier, stored - earlier.tables.begin());
    loaded_keys[table].merge(left_rows_of(saved_.content().identity, stored->name));
    require_frozen_features_loaded(*model_, table, loaded_keys[table]);
    std::set<std::string> left = loaded_keys[table];
    for (const std::string& owner : key_owners_of(*model_, table))
      left.erase(owner);
    if (!left.empty())
      identity[std::string(left_rows_entry) + model_->tables[table].name] =
          nlohmann::json(left).dump();
  }
  tensors_ = find_tensor_origins(both, loaded_keys);
  if (!both.later.own_features.empty()) {
    identity[added_features_entry] = list_own_features(both.later);
    notes_.push_back("added " + list_own_features(both.later));
  }
  if (!both.earlier.own_features.empty())
    notes_.push_back("dropped " + list_own_features(both.earlier));
  if (notes_.empty())
    notes_.emplace_back("the features are in another order, and keep what they have learnt");
}

void continued_run::require_state() const {
  std::vector<std::string> fields = rule_->state_names();
  fields.insert(fields.begin(), values_field);
  for (std::size_t number = 0; number < tensors_.size(); ++number) {
    const tensor_origin& origin = tensors_[number];
    const std::size_t needed =
        element_count(model_->parameters[number].dimensions) / origin.width * origin.stored_width;
    for (const std::string& field : fields) {
      if (const std::size_t held = saved_.size_of(origin.stored_name, field); held != needed) {
        throw bad_input(
            "this job needs {} elements of {} for {}, and that run has {}; "
            "keep its optimizer type and input shape, or use train.init_from",
            needed, field, origin.stored_name, held);
      }
    }
  }
}

void continued_run::measure_typical_state() {
  if (std::ranges::none_of(tensors_, [](auto& origin) { return origin.stored_name.empty(); }))
    return;
  for (const std::string& field : rule_->state_names()) {
    if (!rule_->assumes_filled(field))
      continue;
    std::vector<float> means;
    std::vector<float> sample;
    for (const tensor_origin& origin : tensors_) {
      sample.resize(std::min<std::size_t>(saved_.size_of(origin.stored_name, field), 65'536));
      saved_.read(origin.stored_name, field, 0, sample);
      // Frozen tensors and running statistics have no state.
      if (!sample.empty() && mean_of(sample) > 0)
        means.push_back(static_cast<float>(mean_of(sample)));
    }
    if (!means.empty())
      typical_state_[field] = static_cast<float>(mean_of(means));
  }
}

void continued_run::read(std::size_t parameter, const std::string& field, std::size_t first,
                         std::span<float> out) const {
  const tensor_origin& origin = tensors_.at(parameter);
  if (origin.is_unchanged()) {
    saved_.read(origin.stored_name, field, first, out);
    return;
  }
  if (field == values_field)
    initial_values(model_->parameters[parameter], seed_, first, out);
  while (!out.empty()) {
    const std::size_t column = first % origin.width;
    const range wanted{column, std::min(out.size(), origin.width - column)};
    read_row(origin, field, first / origin.width, wanted, out.first(wanted.count));
    first += wanted.count;
    out = out.subspan(wanted.count);
  }
}

/// For the field of values, `out` must hold the initial ones.
void continued_run::read_row(const tensor_origin& origin, const std::string& field, std::size_t row,
                             range wanted, std::span<float> out) const {
  std::vector<float> stored(origin.stored_width);
  saved_.read(origin.stored_name, field, row * stored.size(), stored);
  float fresh = 0;
  if (const auto typical = typical_state_.find(field); typical != typical_state_.end())
    fresh = typical->second;
  if (!stored.empty() && rule_->assumes_filled(field))
    fresh = static_cast<float>(mean_of(stored));
  for (const column_origin& run : origin.columns) {
    const range common = overlap(run.columns, wanted);
    if (common.count == 0)
      continue;
    const std::span<float> part = out.subspan(common.first - wanted.first, common.count);
    if (run.stored_first)
      std::copy_n(&stored[*run.stored_first + common.first - run.columns.first], part.size(),
                  part.begin());
    else if (run.is_zero || field != values_field)
      std::ranges::fill(part, fresh);
  }
}

void continued_run::require_loadable_table(std::size_t table, table_settings settings) const {
  if (!has_table(table))
    return;
  settings.name = *tables_[table];
  require_loadable(saved_, settings);
}

sparse_table continued_run::start_table(std::size_t table, table_settings settings,
                                        range shards) const {
  if (!has_table(table))
    return {std::move(settings), shards};
  return load_table(saved_, *tables_[table], std::move(settings), shards);
}

}  // namespace troupe::internal
