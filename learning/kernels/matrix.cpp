#include "learning/kernels/matrix.hpp"

#include <numeric>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix_view.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void add_row_to_each(std::span<const float> row, std::span<float> rows) {
  if (row.size() == 1) {
    const float only = row.front();
    for (float& value : rows)
      value += only;
    return;
  }
  for (std::size_t first = 0; first < rows.size(); first += row.size()) {
#pragma omp simd
    for (std::size_t column = 0; column < row.size(); ++column)
      rows[first + column] += row[column];
  }
}

TROUPE_VECTORISED void add_each_row(std::span<const float> rows, std::span<float> sums) {
  if (sums.size() == 1) {
    sums.front() = std::accumulate(rows.begin(), rows.end(), sums.front());
    return;
  }
  for (std::size_t first = 0; first < rows.size(); first += sums.size()) {
#pragma omp simd
    for (std::size_t column = 0; column < sums.size(); ++column)
      sums[column] += rows[first + column];
  }
}

}  // namespace

void add_to_rows(std::span<const float> row, std::span<float> rows) {
  add_row_to_each(row, rows);
}

void add_rows(std::span<const float> rows, std::span<float> sums) {
  add_each_row(rows, sums);
}

void sum_rows(std::span<const float> rows, std::span<float> out) {
  set_zero(out);
  add_each_row(rows, out);
}

void transpose_each(std::span<const float> in, std::size_t rows, std::size_t columns,
                    std::span<float> out) {
  if (rows == 1 || columns == 1) {
    copy(in, out);
    return;
  }
  const std::size_t size = rows * columns;
  const auto work = [&](range part) {
    for (std::size_t index = part.first; index < part.end(); ++index)
      transpose_block({&in[index * size], columns, rows, columns}, &out[index * size], rows);
  };
  share_among_threads(in.size() / size, std::cref(work));
}

}  // namespace troupe::internal
