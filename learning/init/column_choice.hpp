#pragma once

// The rules that choose features, one file for each kind of column.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/init/column_profile.hpp"

namespace troupe::internal {

struct feature_draft {
  std::string_view type;
  /// Its other keys, each as `, "key": value`.
  std::string options;
  /// Follows the column's name in the feature's.
  std::string suffix;
};

/// What becomes of a column.
struct column_choice {
  /// For people.
  std::string reason;
  /// None if it is left out.
  std::vector<feature_draft> features;
  /// Whether the user should look at it before training.
  bool is_doubtful = false;
  /// Whether it is one key a row, which a history may share.
  bool is_id = false;
  /// Whether it is the time by which the rows are sorted.
  bool orders_rows = false;
  /// What `data.missing` must list for it.
  std::vector<std::string> missing_words;
};

/// What the rules know beside the column in hand.
struct choice_context {
  const table_sample& sample;
  const column_profile& label;
  cell_notation notation;
  /// Whether numbers are so few that each may have buckets too.
  bool makes_buckets = true;
};

/// One key for the value, unless values hardly repeat. `what` begins the reason.
column_choice choose_id(const column_profile& column, std::string_view what,
                        const choice_context& context);

/// Whether its name says that it identifies something.
bool has_name_of_id(const column_profile& column);

bool has_name_of_user(const column_profile& column);

/// For a column that `holds_numbers`: row numbers, an id or a quantity.
column_choice choose_for_numbers(const column_profile& column, const choice_context& context);

/// Nothing unless it holds numbers that no feature can read, such as `$1,200`, `12 kg` or `1 200`.
std::optional<column_choice> choose_for_dressed_numbers(const column_profile& column);

/// Nothing unless it holds times.
std::optional<column_choice> choose_for_times(const column_profile& column,
                                              const choice_context& context);

/// The `data.day_first` that these columns need, if any. Refuses dates that leave it open.
std::optional<bool> find_day_first(std::span<const column_profile> columns);

/// A column that is read as an id, and the name of that feature.
struct named_id {
  const column_profile* column;
  std::string name;
};

/// Nothing unless it holds lists or running text. A list of the values of one of `ids` is a
/// history.
std::optional<column_choice> choose_for_lists(const column_profile& column,
                                              std::span<const named_id> ids,
                                              const choice_context& context);

}  // namespace troupe::internal
