#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/csv/layout.hpp"

namespace troupe::internal {

struct sample_row {
  std::size_t filled_cells() const;

  /// As the file has it.
  std::string_view text;
  std::uint64_t line = 0;
  /// Where the next record begins.
  std::size_t end_byte = 0;
  /// Trimmed UTF-8. None if its quotes are wrong.
  std::vector<std::string> cells;
  bool too_wide = false;
};

/// A file's first rows, as they read with one separator.
struct csv_sample {
  record_syntax syntax;
  /// The bytes of a first line that names the separator.
  std::size_t head_bytes = 0;
  std::vector<sample_row> rows;
};

/// A sample for each separator that the file may have.
std::vector<csv_sample> take_samples(text_file& file, const csv_expectation& expected);

/// What a sample decides of a layout, before any column is placed.
inline csv_layout start_layout(const csv_sample& sample) {
  return {sample.syntax, sample.head_bytes};
}

/// The commonest count of cells. The first wins a tie.
std::size_t usual_cells(std::span<const sample_row> rows);

/// Refuses a semicolon file with a column such as `950`, `1.200`, or of ten such as `1.200`, unless
/// another number shows that points do not group thousands.
void refuse_grouped_numbers(const text_file& file, std::span<const sample_row> rows,
                            const csv_layout& layout, const csv_expectation& expected);

}  // namespace troupe::internal
