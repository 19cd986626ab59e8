#include "learning/net/graph/table_list.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "learning/layers/table_options.hpp"
#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {
namespace {

/// The layer's key decides for all features, and otherwise each for itself.
void read_freezing(const graph& model, std::size_t number, table_spec& table) {
  section unrecorded = table.options;
  if (const std::optional<bool> given = frozen_table_option.find(unrecorded)) {
    table.is_frozen = *given;
    return;
  }
  std::set<std::string> frozen;
  table.is_frozen = true;
  for (const std::size_t layer : readers_of(model, number)) {
    const source& keys = model.sources[model.layers[layer].input_numbers.front()];
    table.is_frozen = table.is_frozen && !keys.parts.empty() &&
                      std::ranges::all_of(keys.parts, &source_part::is_frozen);
    for (const source_part& part : keys.parts) {
      if (part.is_frozen)
        frozen.insert(folded_feature(part.feature));
    }
  }
  if (!table.is_frozen)
    table.frozen_features.assign(frozen.begin(), frozen.end());
}

}  // namespace

void table_list::read_options(const table_choice& choice, const layer_table& declared,
                              section& options) {
  table_name_option.find(options);
  for (const option* key : table_keys.members) {
    if (options.has(*key) && !choice.is_trainer) {
      throw options.refuse(*key, fmt::format("this layer shares the table {}, and the layer '{}' "
                                             "says how that is trained; move the key there",
                                             choice.stem, choice.trainer));
    }
  }
  const reader_options given{choice.stem, declared.initial_deviation, options};
  if (choice.is_trainer)
    trainers_.emplace(choice.stem, given);
  else if (options.has(init_std_option))
    others_.push_back(given);
}

std::size_t table_list::place_of(const std::string& name, const std::string& stem, std::size_t dim,
                                 const section& options) {
  const auto found = std::ranges::find_if(
      tables_, [&](const table_spec& each) { return each.name == name && each.stem == stem; });
  if (found == tables_.end()) {
    tables_.push_back({.name = name, .dim = static_cast<std::uint32_t>(dim), .stem = stem});
    return tables_.size() - 1;
  }
  if (found->dim != dim) {
    throw options.refuse(
        "", fmt::format("it needs rows of {} values, but shares the table {}, whose rows have {}; "
                        "give the layers matching sizes, or this one a \"table\" of its own",
                        dim, name, found->dim));
  }
  return found - tables_.begin();
}

std::vector<table_spec> table_list::finish(const graph& model) {
  for (const auto& [stem, deviation, options] : others_) {
    if (const float shared = trainers_.at(stem).initial_deviation; deviation != shared) {
      throw options.refuse(
          "", fmt::format("its init_std is {}, but it shares the table {}, whose init_std is {}; "
                          "give the layers the same",
                          deviation, stem, shared));
    }
  }
  for (std::size_t number = 0; number < tables_.size(); ++number) {
    table_spec& table = tables_[number];
    const reader_options& trainer = trainers_.at(table.stem);
    table.initial_deviation = trainer.initial_deviation;
    table.options = trainer.options;
    read_freezing(model, number, table);
  }
  return std::move(tables_);
}

}  // namespace troupe::internal
