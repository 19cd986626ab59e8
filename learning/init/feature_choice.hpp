#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "learning/init/choice_terms.hpp"
#include "learning/init/reading_keys.hpp"
#include "learning/init/table_sample.hpp"

namespace troupe::internal {

struct chosen_feature {
  std::string name;
  /// Its entry of `data.features`.
  std::string json;
};

/// What a job makes of one column, and why.
struct chosen_column {
  std::string title;
  std::string reason;
  /// None if it is left out.
  std::vector<chosen_feature> features;
  /// Whether the user should look at it before training.
  bool is_doubtful = false;
  /// For retrieval: whether it describes the item, and not the query.
  bool describes_item = false;
  /// For retrieval: whether it is the id of who asks.
  bool is_user = false;
};

struct chosen_label {
  std::string title;
  /// Its column, as JSON.
  std::string reference;
  std::string reason;
  std::string loss;
  /// Its `label_values` as JSON, or empty if it needs none.
  std::string values;
  bool is_doubtful = false;
};

/// A key of `data` that the columns need.
struct chosen_key {
  std::string key;
  std::string json;
  std::string reason;
};

struct feature_choice {
  std::vector<chosen_label> labels;
  /// In the table's order, but for the item's id in retrieval, which is first.
  std::vector<chosen_column> columns;
  std::vector<chosen_key> keys;
  /// The column of times by which the rows are sorted, as JSON, or empty.
  std::string order;
  /// A `model.dim` below the usual one, if there are too many features for that.
  std::optional<std::size_t> dim;
};

/// Decides from a table's cells and names what a model is to make of each column. The sample has at
/// least one label and one row. If `retrieves`, its one label is instead the id of the item that a
/// row is a positive pair for. Refuses a table from which nothing can be learnt.
feature_choice choose_features(const table_sample& sample, const reading_keys& given,
                               const choice_terms& terms, bool retrieves);

}  // namespace troupe::internal
