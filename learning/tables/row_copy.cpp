#include "learning/tables/row_copy.hpp"

#include "learning/base/vectorised.hpp"

namespace troupe::internal {

TROUPE_VECTORISED void gather_rows(std::span<const float> rows,
                                   std::span<const std::uint32_t> places, std::size_t dim,
                                   std::span<float> out) {
  for (std::size_t row = 0; row < places.size(); ++row) {
#pragma omp simd
    for (std::size_t column = 0; column < dim; ++column)
      out[row * dim + column] = rows[places[row] * dim + column];
  }
}

TROUPE_VECTORISED void add_rows(std::span<const float> rows, std::span<const std::uint32_t> places,
                                std::size_t dim, std::span<float> sums) {
  for (std::size_t row = 0; row < places.size(); ++row) {
#pragma omp simd
    for (std::size_t column = 0; column < dim; ++column)
      sums[places[row] * dim + column] += rows[row * dim + column];
  }
}

}  // namespace troupe::internal
