#include "learning/kernels/pair_products.hpp"

#include <algorithm>
#include <numeric>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

[[gnu::always_inline]] inline void take_vector(const float* vector, float factor,
                                               std::span<float> sum, float* products) {
  float* before = sum.data();
  const std::size_t dim = sum.size();
#pragma omp simd
  for (std::size_t index = 0; index < dim; ++index) {
    const float value = factor * vector[index];
    products[index] += before[index] * value;
    before[index] += value;
  }
}

TROUPE_VECTORISED void take_fields(std::span<const float> fields, std::span<float> sum,
                                   float* products) {
  for (std::size_t first = 0; first < fields.size(); first += sum.size())
    take_vector(&fields[first], 1, sum, products);
}

TROUPE_VECTORISED void take_entries(std::span<const key_entry> entries, const std::uint32_t* slots,
                                    const float* rows, std::span<float> sum, float* products) {
  for (const key_entry& entry : entries)
    take_vector(rows + *slots++ * sum.size(), entry.value, sum, products);
}

TROUPE_VECTORISED void fields_gradient(std::span<const float> fields, std::span<const float> sum,
                                       float gradient, float* out) {
  const std::size_t dim = sum.size();
  for (std::size_t first = 0; first < fields.size(); first += dim) {
#pragma omp simd
    for (std::size_t index = 0; index < dim; ++index)
      out[first + index] = gradient * (sum[index] - fields[first + index]);
  }
}

TROUPE_VECTORISED void entries_gradient(std::span<const key_entry> entries,
                                        const std::uint32_t* slots, std::span<const float> sum,
                                        float gradient, const table_pass& table) {
  const std::size_t dim = sum.size();
  for (const key_entry& entry : entries) {
    const float* vector = &table.rows[*slots * dim];
    float* out = &table.gradients[*slots++ * dim];
    const float value = entry.value;
#pragma omp simd
    for (std::size_t index = 0; index < dim; ++index)
      out[index] += gradient * value * (sum[index] - value * vector[index]);
  }
}

/// Calls `take(row, its sum, products)` for each row, with both at zero.
template <class Take>
void for_rows(std::span<float> sums, std::span<float> products, std::span<float> out, Take take) {
  std::fill(sums.begin(), sums.end(), 0.0F);
  for (std::size_t row = 0; row < out.size(); ++row) {
    std::fill(products.begin(), products.end(), 0.0F);
    take(row, sums.subspan(row * products.size(), products.size()), products.data());
    out[row] = std::accumulate(products.begin(), products.end(), 0.0F);
  }
}

}  // namespace

void pair_products::forward(std::span<const float> in, std::span<float> out) {
  const std::size_t size = in.size() / out.size();
  for_rows(sums_.room_for(out.size() * dim_), products_.room_for(dim_), out,
           [&](std::size_t row, std::span<float> sum, float* products) {
             take_fields(in.subspan(row * size, size), sum, products);
           });
}

void pair_products::gradient(std::span<const float> in, std::span<const float> output_gradient,
                             std::span<float> input_gradient) {
  const std::size_t size = in.size() / output_gradient.size();
  const std::span<const float> sums = sums_.room_for(output_gradient.size() * dim_);
  for (std::size_t row = 0; row < output_gradient.size(); ++row) {
    fields_gradient(in.subspan(row * size, size), sums.subspan(row * dim_, dim_),
                    output_gradient[row], &input_gradient[row * size]);
  }
}

void pair_products::forward(const key_rows& keys, const table_pass& table, std::span<float> out) {
  for_rows(sums_.room_for(out.size() * dim_), products_.room_for(dim_), out,
           [&](std::size_t row, std::span<float> sum, float* products) {
             take_entries(keys.row(row), table.slots.data() + keys.first_of(row), table.rows.data(),
                          sum, products);
           });
}

void pair_products::gradient(const key_rows& keys, std::span<const float> output_gradient,
                             const table_pass& table) {
  std::fill(table.gradients.begin(), table.gradients.end(), 0.0F);
  const std::span<const float> sums = sums_.room_for(output_gradient.size() * dim_);
  for (std::size_t row = 0; row < output_gradient.size(); ++row) {
    entries_gradient(keys.row(row), table.slots.data() + keys.first_of(row),
                     sums.subspan(row * dim_, dim_), output_gradient[row], table);
  }
}

}  // namespace troupe::internal
