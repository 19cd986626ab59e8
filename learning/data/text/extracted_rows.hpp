#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/base/prefetch.hpp"
#include "learning/base/ranges.hpp"
#include "learning/data/columns/file_reader.hpp"
#include "learning/data/text/label.hpp"

namespace troupe::internal {

/// A row's keys and numbers, before anything is learnt. Only its format knows what they mean. They
/// refer to nothing outside the row, so a row may be copied anywhere.
using row_words = std::span<const std::uint64_t>;

/// The text behind one of a row's keys.
struct key_text {
  std::uint32_t row = 0;
  std::uint32_t feature = 0;
  std::string text;
};

/// A number that has a decimal mark.
struct marked_number {
  std::uint32_t row = 0;
  /// Such as `column 3 (age)`.
  std::string column;
  std::string text;
};

/// Consecutive rows of one file, as plain data. Each of the first arrays has an entry for every
/// row. A bad row has no words, and weight 0.
struct extracted_rows {
  std::vector<std::uint64_t> words;
  std::vector<std::uint32_t> word_ends;
  std::vector<float> weights;
  /// [rows, label_count]. A label is its number, unless its spelling is not 0. That counts
  /// `spelt_labels` from 1.
  std::vector<double> label_numbers;
  std::vector<std::uint32_t> label_spellings;
  /// Of the labels, the weight and the words, and so the same however the row was saved.
  std::vector<std::uint64_t> hashes;
  /// How many values it counts for when blocks are cut.
  std::vector<std::uint32_t> cell_counts;
  /// Its first line, or its number in a file without lines.
  std::vector<std::uint64_t> lines;

  /// Each of these has an entry for every row, or none. How many lines it takes:
  std::vector<std::uint32_t> line_counts;
  /// Its value of `data.split.by`, which is finite and in none of the hashes:
  std::vector<double> order_values;
  /// What stands for `hashes` in a `history_scan`, once features have come or gone:
  std::vector<std::uint64_t> history_hashes;
  /// Where its part of `content` ends, if `reading_purpose::keeps_content`:
  std::vector<std::uint32_t> content_ends;
  std::string content;

  std::uint32_t label_count = 1;
  /// Distinct.
  std::vector<label> spelt_labels;
  /// Ascending, at most one for a row.
  std::vector<row_problem> problems;
  /// Of a file's first 256 rows, and one in 127 of a piece's others. Ascending by row.
  std::vector<key_text> key_texts;
  /// The first of each among the good rows.
  std::optional<marked_number> with_point;
  std::optional<marked_number> with_comma;
  /// The cells of `reading_purpose::keep`, row by row.
  std::vector<std::string> kept;

  std::size_t size() const { return lines.size(); }

  row_words words_of(std::size_t row) const {
    const std::size_t first = row == 0 ? 0 : word_ends[row - 1];
    return std::span{words}.subspan(first, word_ends[row] - first);
  }

  label label_of(std::size_t row, std::size_t number = 0) const {
    const std::size_t place = row * label_count + number;
    if (label_spellings[place] != 0)
      return spelt_labels[label_spellings[place] - 1];
    label plain;
    plain.number = label_numbers[place];
    return plain;
  }

  std::uint64_t history_hash(std::size_t row) const {
    return history_hashes.empty() ? hashes[row] : history_hashes[row];
  }

  std::string_view content_of(std::size_t row) const {
    const std::size_t first = row == 0 ? 0 : content_ends[row - 1];
    return std::string_view(content).substr(first, content_ends[row] - first);
  }

  std::span<const key_text> key_texts_of(std::size_t row) const;

  /// Empties it and keeps its memory.
  void clear();
};

/// A row on its way into a batch. A bad one is all zeros.
struct ready_row {
  row_words words;
  /// From `label_map::find`.
  float label = 0;
  float weight = 0;
  /// Those after the first, if there are several. They lie apart, so that a job with one label
  /// finds all of a row here.
  const float* later_labels = nullptr;

  void append_labels(std::size_t count, std::vector<float>& out) const {
    out.push_back(label);
    for (std::size_t later = 0; later + 1 < count; ++later)
      out.push_back(later_labels != nullptr ? later_labels[later] : 0);
  }
};

/// For a loop over rows that has come to `row`: asks for the words of one that it will soon reach.
/// A loop that asks only for the `wanted` words of each row hides the wait behind its own work.
[[gnu::always_inline]] inline void prefetch_after(std::span<const ready_row> rows, std::size_t row,
                                                  range wanted = {0, UINT32_MAX}) {
  constexpr std::size_t rows_ahead = 12;
  constexpr std::size_t most_words = 64;
  if (row + rows_ahead >= rows.size())
    return;
  const row_words words = rows[row + rows_ahead].words;
  if (const range there = overlap(wanted, {0, words.size()}); there.count > 0)
    prefetch(&words[there.first], std::min(there.count, most_words) * sizeof words[0] - 1);
}

}  // namespace troupe::internal
