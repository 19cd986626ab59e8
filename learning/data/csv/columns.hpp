#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/key_hash.hpp"
#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

enum class column_role : std::uint8_t { label, weight, numeric, categorical };

/// The key of `data` for each role.
extern const option_group column_options;

/// A column that the model reads. It has a name, an index or both.
struct column {
  /// Its name, or else its index.
  std::string title() const { return name.empty() ? std::to_string(*index) : name; }

  /// The key of `data` that lists it.
  std::string_view key() const;

  bool is_input() const { return role >= column_role::numeric; }

  column_role role = column_role::label;
  std::string name;
  std::optional<std::size_t> index;
  /// Until the columns are bound, this may stand for all from `name` to `last_name`.
  std::string last_name;
};

/// The columns that a model reads, by role and within it in the job's order.
struct table_columns {
  /// Reads `weight`, `numeric`, `categorical` and, if `reads_label`, `label`.
  static table_columns from_job(section& data, bool reads_label);

  /// Reads what `to_json` wrote.
  static table_columns from_saved(section& saved, bool reads_label);

  /// Names the columns that were given by index, and expands ranges of names. `names` is a header
  /// or `data.columns`, or empty if there is neither. Refuses a column that is listed twice.
  void bind(std::span<const std::string> names, bool from_header, reading_rules rules);

  /// Refuses inputs that differ from an earlier run's, and adopts their names.
  void keep_inputs(const table_columns& earlier);

  /// Refuses another label than an earlier run's, and columns that row numbers have shifted.
  void require_same_places(const table_columns& earlier) const;

  /// Reads `label` and `weight`, if present, in place of these.
  void replace_targets(section& settings);

  /// As members of an object, each after a comma.
  std::string to_json() const;

  std::span<const column> with_role(column_role role) const;

  std::vector<column> all;
  /// How many columns the training files have, if indices refer to them. Otherwise 0.
  std::size_t width = 0;
  /// Whether the first of those counts the rows, if columns may be found by their place.
  bool has_row_numbers = false;
};

/// Seeds each column by its folded name or, if it has none, by its place among these.
key_hasher make_key_hasher(std::span<const column> categorical, reading_rules rules);

}  // namespace troupe::internal
