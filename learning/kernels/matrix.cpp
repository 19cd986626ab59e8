#include "learning/kernels/matrix.hpp"

#include <dnnl.h>
#include <dnnl_debug.h>

#include <algorithm>

#include "config/error.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

char operation_on(const matrix& factor) {
  return factor.is_transposed ? 'T' : 'N';
}

dnnl_dim_t stride_of(const matrix& factor) {
  return static_cast<dnnl_dim_t>(factor.is_transposed ? factor.rows : factor.columns);
}

void transpose(const float* __restrict in, std::size_t rows, std::size_t columns,
               float* __restrict out) {
  for (std::size_t column = 0; column < columns; ++column) {
    for (std::size_t row = 0; row < rows; ++row)
      out[column * rows + row] = in[row * columns + column];
  }
}

}  // namespace

void multiply(const matrix& left, const matrix& right, std::span<float> out, product_mode mode) {
  const float kept = mode == product_mode::accumulate ? 1 : 0;
  const auto rows = static_cast<dnnl_dim_t>(left.rows);
  const auto columns = static_cast<dnnl_dim_t>(right.columns);
  const auto depth = static_cast<dnnl_dim_t>(left.columns);
  const dnnl_status_t status =
      dnnl_sgemm(operation_on(left), operation_on(right), rows, columns, depth, 1, left.elements,
                 stride_of(left), right.elements, stride_of(right), kept, out.data(), columns);
  if (status != dnnl_success) {
    throw failure("oneDNN cannot multiply [{}, {}] by [{}, {}]: {}", rows, depth, right.rows,
                  columns, dnnl_status2str(status));
  }
}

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
