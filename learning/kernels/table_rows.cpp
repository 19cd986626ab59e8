#include "learning/kernels/table_rows.hpp"

#include <algorithm>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

/// What `pooling` multiplies a row's entries by.
double scale_of(key_pooling pooling, std::span<const key_entry> entries) {
  if (pooling != key_pooling::mean)
    return 1;
  double total = 0;
  for (const key_entry& entry : entries)
    total += entry.value;
  return total == 0 ? 0 : 1 / total;
}

/// Calls `visit(place in the output, place in the table's rows, factor)` for each entry of a row.
template <class Visit>
[[gnu::always_inline]] inline void for_entries(lookup_spec spec, const key_rows& keys,
                                               const std::uint32_t* slots, std::size_t row,
                                               Visit visit) {
  const std::size_t field_stride = spec.pooling == key_pooling::none ? spec.dim : 0;
  const std::span<const key_entry> entries = keys.row(row);
  const double scale = scale_of(spec.pooling, entries);
  const std::size_t first = row * spec.fields * spec.dim;
  slots += keys.first_of(row);
  for (const key_entry& entry : entries) {
    visit(first + entry.field * field_stride, *slots++ * spec.dim,
          static_cast<float>(scale * entry.value));
  }
}

[[gnu::always_inline]] inline void accumulate_scaled(const float* in, float factor, float* out,
                                                     std::size_t count) {
#pragma omp simd
  for (std::size_t index = 0; index < count; ++index)
    out[index] += factor * in[index];
}

TROUPE_VECTORISED void gather(lookup_spec spec, const key_rows& keys, const table_pass& table,
                              std::span<float> out) {
  const float* values = table.rows.data();
  const std::size_t width = spec.fields * spec.dim;
  for (std::size_t row = 0; row < out.size() / width; ++row) {
    // A row at a time, so that it is still in the cache when it is added to.
    std::fill_n(&out[row * width], width, 0.0F);
    for_entries(spec, keys, table.slots.data(), row,
                [&](std::size_t place, std::size_t in_table, float factor) {
                  accumulate_scaled(values + in_table, factor, out.data() + place, spec.dim);
                });
  }
}

TROUPE_VECTORISED void scatter(lookup_spec spec, const key_rows& keys,
                               std::span<const float> output_gradient, const table_pass& table) {
  float* gradients = table.gradients.data();
  for (std::size_t row = 0; row < output_gradient.size() / (spec.fields * spec.dim); ++row) {
    for_entries(spec, keys, table.slots.data(), row,
                [&](std::size_t place, std::size_t in_table, float factor) {
                  accumulate_scaled(output_gradient.data() + place, factor, gradients + in_table,
                                    spec.dim);
                });
  }
}

/// A linear model's case, in which a loop over `dim` would cost more than the arithmetic.
bool is_scalar_sum(const lookup_spec& spec) {
  return spec.dim == 1 && spec.pooling == key_pooling::sum;
}

}  // namespace

void look_up(const lookup_spec& spec, const key_rows& keys, const table_pass& table,
             std::span<float> out) {
  if (!is_scalar_sum(spec)) {
    gather(spec, keys, table, out);
    return;
  }
  const std::uint32_t* slot = table.slots.data();
  for (std::size_t row = 0; row < out.size(); ++row) {
    float sum = 0;
#pragma GCC unroll 4
    for (const key_entry& entry : keys.row(row))
      sum += entry.value * table.rows[*slot++];
    out[row] = sum;
  }
}

void look_up_gradient(const lookup_spec& spec, const key_rows& keys,
                      std::span<const float> output_gradient, const table_pass& table) {
  std::fill(table.gradients.begin(), table.gradients.end(), 0.0F);
  if (!is_scalar_sum(spec)) {
    scatter(spec, keys, output_gradient, table);
    return;
  }
  const std::uint32_t* slot = table.slots.data();
  for (std::size_t row = 0; row < output_gradient.size(); ++row) {
    const float upstream = output_gradient[row];
#pragma GCC unroll 4
    for (const key_entry& entry : keys.row(row))
      table.gradients[*slot++] += entry.value * upstream;
  }
}

}  // namespace troupe::internal
