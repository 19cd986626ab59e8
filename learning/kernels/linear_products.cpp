// Factors are the rows of the input, and then those of the output's gradient.

#include "learning/kernels/linear_products.hpp"

#include <dnnl.h>

#include "config/error.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"

namespace troupe::internal {
namespace {

struct strided_factor {
  const float* elements = nullptr;
  std::size_t stride = 0;
  char flag = 'N';
};

void strided_product(std::size_t rows, std::size_t columns, std::size_t depth, strided_factor left,
                     strided_factor right, float kept, float* out, std::size_t stride) {
  const auto count = [](std::size_t value) { return static_cast<dnnl_dim_t>(value); };
  if (rows > 0 && columns > 0 && depth > 0 &&
      dnnl_sgemm(left.flag, right.flag, count(rows), count(columns), count(depth), 1, left.elements,
                 count(left.stride), right.elements, count(right.stride), kept, out,
                 count(stride)) != dnnl_success)
    throw failure("oneDNN cannot multiply [{}, {}] by [{}, {}]", rows, depth, depth, columns);
}

}  // namespace

void linear_output(weight_shape size, std::span<const float> input, row_runs weight,
                   std::span<const float> bias, std::span<float> output) {
  std::size_t first = 0;
  for (const std::span<const float> run : weight) {
    const std::size_t units = run.size() / size.features;
    strided_product(input.size() / size.features, units, size.features,
                    {input.data(), size.features}, {run.data(), size.features, 'T'}, 0,
                    output.data() + first, size.units);
    first += units;
  }
  if (!bias.empty())
    add_to_rows(bias, output);
}

void linear_input_gradient(weight_shape size, std::span<const float> output_gradient,
                           row_runs weight, std::span<float> input_gradient) {
  std::size_t first = 0;
  for (const std::span<const float> run : weight) {
    const std::size_t units = run.size() / size.features;
    strided_product(output_gradient.size() / size.units, size.features, units,
                    {output_gradient.data() + first, size.units}, {run.data(), size.features},
                    first == 0 ? 0 : 1, input_gradient.data(), size.features);
    first += units;
  }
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
  static thread_local buffer<float> room;
  const std::span<float> out = room.room_for(units.count * size.features);
  set_zero(out);
  for (const std::span<const float> run : factors) {
    if (const std::size_t rows = run.size() / factor_width(size); rows > 0)
      strided_product(units.count, size.features, rows,
                      {run.data() + rows * size.features + units.first, size.units, 'T'},
                      {run.data(), size.features}, 1, out.data(), size.features);
  }
  use(units, out);
}

void bias_gradient(weight_shape size, row_runs factors, std::span<float> out) {
  set_zero(out);
  for (const std::span<const float> run : factors) {
    const std::size_t rows = run.size() / factor_width(size);
    for (std::size_t row = 0; row < rows; ++row)
      add(out, run.subspan(rows * size.features + row * size.units, size.units), out);
  }
}

}  // namespace troupe::internal
