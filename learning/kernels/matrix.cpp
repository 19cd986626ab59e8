#include "learning/kernels/matrix.hpp"

#include <algorithm>
#include <cstring>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

void transpose_four_by_four(const float* in, std::size_t in_stride, float* out,
                            std::size_t out_stride) {
  using four = float __attribute__((vector_size(4 * sizeof(float))));
  const auto row = [=](std::size_t number) {
    four values;
    std::memcpy(&values, in + number * in_stride, sizeof values);
    return values;
  };
  const auto write_two = [=](std::size_t first, four upper, four lower) {
    const four one = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
    const four other = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    std::memcpy(out + first * out_stride, &one, sizeof one);
    std::memcpy(out + (first + 1) * out_stride, &other, sizeof other);
  };
  const four first = row(0);
  const four second = row(1);
  const four third = row(2);
  const four fourth = row(3);
  write_two(0, __builtin_shufflevector(first, second, 0, 4, 1, 5),
            __builtin_shufflevector(third, fourth, 0, 4, 1, 5));
  write_two(2, __builtin_shufflevector(first, second, 2, 6, 3, 7),
            __builtin_shufflevector(third, fourth, 2, 6, 3, 7));
}

void transpose(const float* __restrict in, std::size_t rows, std::size_t columns,
               float* __restrict out) {
  const std::size_t whole_rows = rows / 4 * 4;
  const std::size_t whole_columns = columns / 4 * 4;
  for (std::size_t column = 0; column < whole_columns; column += 4) {
    for (std::size_t row = 0; row < whole_rows; row += 4)
      transpose_four_by_four(in + row * columns + column, columns, out + column * rows + row, rows);
  }
  for (std::size_t column = 0; column < columns; ++column) {
    for (std::size_t row = column < whole_columns ? whole_rows : 0; row < rows; ++row)
      out[column * rows + row] = in[row * columns + column];
  }
}

}  // namespace

void add_to_rows(std::span<const float> row, std::span<float> rows) {
  for (std::size_t first = 0; first < rows.size(); first += row.size()) {
    const std::span<float> target = rows.subspan(first, row.size());
    add(target, row, target);
  }
}

void sum_rows(std::span<const float> rows, std::span<float> out) {
  std::fill(out.begin(), out.end(), 0.0F);
  for (std::size_t first = 0; first < rows.size(); first += out.size())
    add(out, rows.subspan(first, out.size()), out);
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
      transpose(&in[index * size], rows, columns, &out[index * size]);
  };
  share_among_threads(in.size() / size, std::cref(work));
}

}  // namespace troupe::internal
