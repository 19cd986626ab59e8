#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "learning/data/features/column_cells.hpp"
#include "learning/data/text/extracted_rows.hpp"

namespace troupe::internal {

/// What stands for a missing number.
inline constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

/// Some rows of a table while features turn them into words, column by column. Reusing one saves
/// allocations.
struct extraction {
  /// The first thing that was wrong with a row.
  struct fault {
    std::size_t column = 0;
    cell_problem problem;
  };

  /// What is known of a row.
  struct row_state {
    bool is_bad = false;
    /// Whether the texts behind its keys are wanted.
    bool is_sampled = false;
    /// The last column with each decimal mark, counted from 1. Only noted if the marks may differ.
    std::uint32_t point_column = 0;
    std::uint32_t comma_column = 0;
    /// Counts `faults` from 1.
    std::uint32_t fault_number = 0;
  };

  /// The model's inputs are the columns from `first` on, and each row has `row_width` fixed words.
  void begin(std::span<const column_cells> all, std::size_t first, std::size_t rows,
             std::size_t row_width) {
    columns = all;
    first_input = first;
    width = row_width;
    states.assign(rows, {});
    fixed.assign(rows * width, 0);
    listed.clear();
    faults.clear();
    texts.clear();
    sampled_rows.clear();
  }

  std::span<std::uint64_t> fixed_of(std::size_t row) { return {fixed.data() + row * width, width}; }
  row_words fixed_of(std::size_t row) const { return {fixed.data() + row * width, width}; }

  /// Calls `visit(row)` for each row that is good so far. A `cell_problem` makes the row bad, and
  /// is blamed on `column` as that is then.
  template <class Visit>
  void for_each_row(const std::size_t& column, Visit visit) {
    for (std::size_t row = 0; row < states.size(); ++row)
      visit_row(column, row, visit);
  }

  template <class Visit>
  void visit_row(const std::size_t& column, std::size_t row, Visit& visit) {
    try {
      if (!states[row].is_bad)
        visit(row);
    } catch (cell_problem& problem) {
      faults.push_back({column, std::move(problem)});
      states[row].is_bad = true;
      states[row].fault_number = static_cast<std::uint32_t>(faults.size());
    }
  }

  /// Sets one word of each good row to `convert(row)`, as `for_each_row` calls that. Where it can,
  /// it first has `convert_texts(texts, words)` do the usual cells, and give the others `left`.
  template <class ConvertTexts, class Convert>
  void fill_word(std::size_t column, std::size_t word, std::uint64_t left,
                 ConvertTexts convert_texts, Convert convert) {
    const auto fill = [&](std::size_t row) { fixed_of(row)[word] = convert(row); };
    const std::string_view* const cells = columns[column].bare_texts();
    if (cells == nullptr) {
      for_each_row(column, fill);
      return;
    }
    converted.resize(states.size());
    convert_texts(std::span{cells, states.size()}, std::span{converted});
    for (const std::uint32_t row : store_converted(word, left))
      visit_row(column, row, fill);
  }

  /// Copies `converted` to one word of each row, and returns the rows for which it is `left`.
  std::span<const std::uint32_t> store_converted(std::size_t word, std::uint64_t left);

  /// Sets one word of each good row to the bits of `number_at`.
  void fill_number(std::size_t column, std::size_t word);

  /// From now on the texts behind this row's keys are wanted. Rows must ascend.
  void sample(std::size_t row) {
    states[row].is_sampled = true;
    sampled_rows.push_back(static_cast<std::uint32_t>(row));
  }

  /// The number in a cell, or `no_number`.
  double number_at(std::size_t column, std::size_t row) {
    const parsed_number parsed = columns[column].number(columns[column].single(row));
    note_mark(parsed, column, row);
    return parsed.status == number_status::fine ? parsed.value : no_number;
  }

  void note_mark(parsed_number parsed, std::size_t column, std::size_t row) {
    if (parsed.mark != 0 && columns[column].style() != decimal_style::point) {
      (parsed.mark == '.' ? states[row].point_column : states[row].comma_column) =
          static_cast<std::uint32_t>(column + 1);
    }
  }

  void note_text(std::size_t row, std::uint32_t feature, std::string_view text) {
    if (states[row].is_sampled)
      texts.push_back({static_cast<std::uint32_t>(row), feature, std::string(text)});
  }

  std::span<const column_cells> columns;
  std::size_t first_input = 0;
  std::size_t width = 0;
  std::vector<row_state> states;
  /// [rows, width].
  std::vector<std::uint64_t> fixed;
  /// The words of lists, which fixed words point to.
  std::vector<std::uint64_t> listed;
  std::vector<fault> faults;
  std::vector<key_text> texts;
  std::vector<std::uint32_t> sampled_rows;
  /// These two are of one column, and kept for their memory.
  std::vector<std::uint64_t> converted;
  std::vector<std::uint32_t> left_rows;
};

/// A fixed word that stands for a list says where its words are: in `extraction::listed` at first,
/// and then in the row.
inline std::uint64_t list_word(range words) {
  return std::uint64_t{words.first} << 32U | words.count;
}

inline range list_range(std::uint64_t word) {
  return {word >> 32U, word & UINT32_MAX};
}

}  // namespace troupe::internal
