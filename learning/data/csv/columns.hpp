#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/section.hpp"
#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

enum class column_role : std::uint8_t { label, weight, numeric, categorical };

/// The keys of `data`, in the order of `column_role`.
inline constexpr std::array<std::string_view, 4> role_keys{"label", "weight", "numeric",
                                                           "categorical"};

/// A column that the model reads. It has a name, an index or both.
struct column {
  /// Its name, or else its index.
  std::string title() const { return name.empty() ? std::to_string(*index) : name; }

  std::string_view key() const { return role_keys.at(static_cast<std::size_t>(role)); }

  bool is_input() const { return role >= column_role::numeric; }

  column_role role = column_role::label;
  std::string name;
  std::optional<std::size_t> index;
  /// Until the columns are bound, this may stand for all from `name` to `last_name`.
  std::string last_name;
};

/// Finds columns by name, whatever their case and padding.
class name_index {
 public:
  explicit name_index(std::span<const std::string> names);

  /// The first place of `name`.
  std::optional<std::size_t> find(std::string_view name) const;
  bool is_repeated(std::string_view name) const;

 private:
  struct entry {
    std::size_t place = 0;
    bool repeated = false;
  };

  std::map<std::string, entry> entries_;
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

/// `no column "x"; did you mean "y"?`.
std::string no_such_column(std::string_view name, std::span<const std::string> names);

}  // namespace troupe::internal
