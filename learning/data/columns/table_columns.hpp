#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

inline constexpr std::size_t most_columns = 100'000;
inline constexpr std::size_t most_labels = 256;

enum class column_role : std::uint8_t {
  label,
  weight,
  group,
  order,    ///< That of `data.split.by`.
  witness,  ///< One by which an earlier run knows its rows.
  numeric,
  categorical,
  feature,  ///< One that an entry of `data.features` reads.
};

/// What a file is held to.
enum class column_need : std::uint8_t { required, if_present, unused };

/// The keys of `data` that name columns.
extern const option_group column_options;

inline constexpr integer_option column_index_option{"", "", {0, most_columns - 1}};

/// The form of any key that names one column.
inline constexpr either_option one_column_option = shared_as(
    "column",
    either_option{"", "A column's name, or its index from 0.", {any_text, column_index_option}});

/// A column that the model reads. It has a name, an index or both.
struct column {
  /// Reads a name or an index, as a job gives them.
  static column from_job(section& owner, std::string_view key, column_role role);

  /// Reads what `to_json` wrote.
  static column from_saved(section entry, column_role role);

  std::string to_json() const;

  /// Its name, or else its index.
  std::string title() const { return name.empty() ? std::to_string(*index) : name; }

  /// The key of `data` that lists it.
  std::string_view key() const;

  /// Compares names if both have one, and otherwise indices.
  bool is_same(const column& other) const;

  bool is_input() const { return role >= column_role::numeric; }
  /// Whether it is one that a file without labels may leave out, though its columns are counted.
  bool is_target() const { return role <= column_role::weight; }
  bool is_required() const { return need == column_need::required; }

  column_role role = column_role::label;
  std::string name;
  std::optional<std::size_t> index;
  /// Until the columns are bound, this may stand for all from `name` to `last_name`.
  std::string last_name;
  /// Whether a word in it shows that a line is a header.
  bool holds_numbers = role == column_role::weight || role == column_role::numeric;
  column_need need = column_need::required;
  /// Whether a text that spells a list is no id in it. A model does not keep this.
  bool refuses_list_texts = false;
};

/// The titles of the columns in `data.label`, as the job gives them.
std::vector<std::string> label_titles(section& data);

/// The columns that a model reads, by role and within it in the job's order.
struct table_columns {
  /// Reads `weight`, `group`, `numeric`, `categorical` and, if `reads_label`, `label`.
  static table_columns from_job(section& data, bool reads_label);

  /// Reads what `to_json` wrote.
  static table_columns from_saved(section& saved, std::size_t label_count);

  /// Puts each after the others of its role.
  void add(const std::vector<column>& added);

  /// Refuses a model that reads nothing, and a column with two uses that exclude each other.
  void check(std::string_view owner) const;

  /// Names the columns that were given by index, and expands ranges of names. `names` is a header
  /// or `data.columns`, or empty if there is neither.
  void bind(std::span<const std::string> names, bool from_header, reading_rules rules);

  /// Gives the numeric and categorical columns that an earlier run had too the names it gave them.
  void adopt_names(const table_columns& earlier);

  /// Refuses another label than an earlier run's, and columns that row numbers have shifted.
  void require_same_places(const table_columns& earlier) const;

  /// Reads `label`, `weight` and `group`, if present, in place of these. Files may then lack the
  /// weights, unless it names them.
  void replace_targets(section& settings);

  /// As members of an object, each after a comma. Features hold their own columns.
  std::string to_json() const;

  std::span<const column> with_role(column_role role) const;
  std::span<const column> inputs() const;
  std::vector<column> targets() const;

  std::vector<column> all;
  /// The `targets` from before `replace_targets`, if that was called.
  std::optional<std::vector<column>> trained_targets;
  /// How many columns the training files have, if indices refer to them. Otherwise 0.
  std::size_t width = 0;
  /// Whether the first of those counts the rows, if columns may be found by their place.
  bool has_row_numbers = false;
};

}  // namespace troupe::internal
