#pragma once

#include <cstddef>
#include <span>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// Rows of equal length in one buffer.
struct row_block {
  const float* first = nullptr;
  std::size_t stride = 0;
  std::size_t rows = 0;
  std::size_t columns = 0;
};

/// A part of a row-major matrix, or the transpose of that part. The matrix is stored as runs of
/// whole rows, each perhaps in a buffer of its own.
class matrix_view {
 public:
  /// The whole matrix. A run may be empty, and `runs` must outlive the view.
  matrix_view(std::span<const std::span<const float>> runs, std::size_t width)
      : runs_(runs), width_(width), stored_columns_{0, width} {
    for (const std::span<const float> run : runs)
      stored_rows_.count += run.size() / width;
  }

  std::size_t rows() const { return (is_transposed_ ? stored_columns_ : stored_rows_).count; }
  std::size_t columns() const { return (is_transposed_ ? stored_rows_ : stored_columns_).count; }
  bool is_transposed() const { return is_transposed_; }

  matrix_view transposed() const {
    matrix_view result = *this;
    result.is_transposed_ = !is_transposed_;
    return result;
  }

  matrix_view with_rows(range part) const {
    matrix_view result = *this;
    range& narrowed = is_transposed_ ? result.stored_columns_ : result.stored_rows_;
    narrowed = {narrowed.first + part.first, part.count};
    return result;
  }

  matrix_view with_columns(range part) const { return transposed().with_rows(part).transposed(); }

  /// Calls `visit(block, rows before it)` for its part of each run, as stored and in order.
  template <class Visit>
  void for_each_block(Visit visit) const {
    std::size_t first = 0;
    for (const std::span<const float> run : runs_) {
      const std::size_t count = run.size() / width_;
      if (const range part = overlap({first, count}, stored_rows_); part.count > 0) {
        visit(row_block{run.data() + (part.first - first) * width_ + stored_columns_.first, width_,
                        part.count, stored_columns_.count},
              part.first - stored_rows_.first);
      }
      first += count;
    }
  }

  /// All of it as stored, or no rows if it lies in several runs.
  row_block only_block() const {
    row_block found;
    for_each_block([&](const row_block& block, std::size_t /*before*/) {
      if (block.rows == stored_rows_.count)
        found = block;
    });
    return found;
  }

  /// Writes it in row-major order, with `stride` from each row to the next.
  void copy_to(float* out, std::size_t stride) const;

 private:
  std::span<const std::span<const float>> runs_;
  std::size_t width_;
  range stored_rows_;
  range stored_columns_;
  bool is_transposed_ = false;
};

/// Writes the block's columns as rows, with `stride` from each to the next.
void transpose_block(const row_block& block, float* out, std::size_t stride);

}  // namespace troupe::internal
