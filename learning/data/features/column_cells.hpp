#pragma once

// One value has one meaning in any format. A typed value is read as the text that a CSV file would
// hold for it, and the short cuts here only save writing that text.

#include <cmath>
#include <cstddef>
#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "config/nested_option.hpp"
#include "learning/base/numbers.hpp"
#include "learning/data/columns/typed_column.hpp"
#include "learning/data/features/time_text.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {

/// `data.day_first` and `data.list_separator`.
extern const option_group cell_notation_options;

/// How the files write dates and lists.
struct cell_notation {
  /// Keys that are absent stay as they are, unless `--set` has removed them.
  void read(section& options);

  /// The keys that were given, each as `,"key":value`.
  std::string to_json() const;

  std::optional<bool> day_first;
  std::string list_separator;
};

/// Reads what stands between the values of a list. Empty if the key is absent.
std::string read_list_separator(section& options, std::string_view key);

/// Thrown for a cell that makes its row bad. Whoever knows the row and column adds them.
struct cell_problem {
  std::string reason;
  /// False if it casts doubt on how other rows are read.
  bool may_be_skipped = true;
  bool is_no_number = false;
};

/// The values of a text that spells a list. Reusing one saves allocations.
struct list_storage {
  typed_column items;
  std::deque<std::string> unescaped;
};

struct cell_list;

/// Gives the values of a typed column their meaning. A *row* is a place among the cells, and a
/// *value* one among the values that they hold. It refers to all that it is given.
class column_cells {
 public:
  /// `style` is that of texts.
  column_cells(const typed_column& values, decimal_style style, const cell_rules& rules,
               const cell_notation& notation)
      : values_(&values),
        style_(values.type == value_type::text ? style : decimal_style::point),
        rules_(&rules),
        notation_(&notation) {}

  decimal_style style() const { return style_; }

  /// Whether each row has one value, which is no text.
  bool are_typed() const { return values_->type != value_type::text && values_->ends.empty(); }

  /// Whether a row of cells that `are_typed` is a finite float. It is quicker than `number`.
  bool is_finite_real(std::size_t row) const {
    return values_->type >= value_type::float32 && !values_->is_null(row) &&
           std::abs(values_->reals[row]) <= std::numeric_limits<float>::max();
  }

  /// Each row's text, if all have exactly one and the job has no `data.missing`. Otherwise null.
  const std::string_view* bare_texts() const {
    const bool are_bare = values_->type == value_type::text && values_->nulls.empty() &&
                          values_->shapes.empty() && values_->ends.empty() && !rules_->has_list();
    return are_bare ? values_->texts.data() : nullptr;
  }

  /// The value of a cell that must not be a list.
  std::size_t single(std::size_t row) const {
    return values_->shapes.empty() && values_->ends.empty() ? row : single_among_lists(row);
  }

  /// The values of a cell that is or spells a list. A missing one has none.
  cell_list list(std::size_t row, std::string_view separator, list_storage& storage) const;

  /// Trimmed, and empty for a null. It may be put in `storage`.
  std::string_view text(std::size_t value, std::string& storage) const;

  /// The text that is hashed, which is empty if it is missing.
  std::string_view category(std::size_t value, std::string& storage) const {
    const bool is_plain = values_->type == value_type::text && !values_->is_null(value) &&
                          !rules_->has_list() && is_plain_id(values_->texts[value]);
    return is_plain ? values_->texts[value] : respelt(value, storage);
  }

  /// It is fine or missing.
  parsed_number number(std::size_t value) const;

  /// Nothing if it is missing.
  std::optional<instant> time(std::size_t value, std::optional<time_unit> unit) const;

  /// A number as it is, and a time in microseconds. Refuses a missing one.
  double order_value(std::size_t value) const;

  /// The whole cell, for `--keep`: a text as it stands, and a list as JSON.
  std::string spell(std::size_t row) const;

 private:
  std::size_t single_among_lists(std::size_t row) const;
  std::string_view respelt(std::size_t value, std::string& storage) const;
  std::optional<double> typed_number(std::size_t value) const;
  std::optional<instant> typed_time(std::size_t value) const;
  parsed_time time_of_text(std::string_view written, std::optional<time_unit> unit) const;

  const typed_column* values_;
  decimal_style style_;
  const cell_rules* rules_;
  const cell_notation* notation_;
};

struct cell_list {
  column_cells cells;
  range values;
};

}  // namespace troupe::internal
