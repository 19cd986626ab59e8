// Factors are the rows of the input, and then those of the output's gradient.

#include "learning/kernels/linear_products.hpp"

#include <algorithm>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/tiled_product.hpp"

namespace troupe::internal {
namespace {

/// Each block of a gradient packs the inputs anew, which a block of few units would not repay.
constexpr std::size_t fewest_block_units = 64;
constexpr std::size_t gradient_block_values = std::size_t{100} << 10U;

std::size_t input_count(weight_shape size, std::span<const float> factors) {
  return factors.size() / factor_width(size) * size.features;
}

}  // namespace

void linear_output(weight_shape size, std::span<const float> input, row_runs weight,
                   std::span<const float> bias, std::span<float> output) {
  multiply(tiled_product{matrix_view({&input, 1}, size.features),
                         matrix_view(weight, size.features).transposed(),
                         starting_at(bias, output.data(), size.units)});
}

void linear_input_gradient(weight_shape size, std::span<const float> output_gradient,
                           row_runs weight, std::span<float> input_gradient) {
  multiply(tiled_product{matrix_view({&output_gradient, 1}, size.units),
                         matrix_view(weight, size.features),
                         {input_gradient.data(), size.features}});
}

std::size_t factor_width(weight_shape size) {
  return size.units + size.features;
}

void write_factors(weight_shape size, std::span<const float> output_gradient,
                   std::span<const float> input, std::span<float> factors) {
  copy(input, factors.first(input.size()));
  copy(output_gradient, factors.last(input.size() / size.features * size.units));
}

void weight_gradient(weight_shape size, row_runs factors, range units,
                     const gradient_rows_handler& use) {
  static thread_local std::vector<std::span<const float>> input_runs;
  static thread_local std::vector<std::span<const float>> gradient_runs;
  static thread_local buffer<float> room;
  input_runs.clear();
  gradient_runs.clear();
  for (const std::span<const float> run : factors) {
    input_runs.push_back(run.first(input_count(size, run)));
    gradient_runs.push_back(run.subspan(input_count(size, run)));
  }
  const matrix_view inputs(input_runs, size.features);
  const matrix_view by_unit = matrix_view(gradient_runs, size.units).transposed().with_rows(units);
  const std::size_t most_units =
      std::max(gradient_block_values / size.features, fewest_block_units);
  for_each_part(units.count, most_units / 8 * 8, 8, [&](range block) {
    const std::span<float> out = room.room_for(block.count * size.features);
    if (inputs.rows() == 0)
      set_zero(out);
    else
      multiply_alone({by_unit.with_rows(block), inputs, {out.data(), size.features}});
    use({units.first + block.first, block.count}, out);
  });
}

void bias_gradient(weight_shape size, row_runs factors, std::span<float> out) {
  set_zero(out);
  for (const std::span<const float> run : factors)
    add_rows(run.subspan(input_count(size, run)), out);
}

}  // namespace troupe::internal
