#pragma once

// The products of a linear layer whose Servers compute its gradient. The gradient of the weight is
// output_gradientᵀ × input, so those two matrices are its *factors*.

#include <cstddef>
#include <functional>
#include <span>

#include "learning/base/ranges.hpp"
#include "learning/kernels/weight_shape.hpp"

namespace troupe::internal {

/// A matrix as runs of whole rows, in order, each in a buffer of its own. A run may be empty.
using row_runs = std::span<const std::span<const float>>;

/// output = input × weightᵀ + bias. `bias` may be empty.
void linear_output(weight_shape size, std::span<const float> input, row_runs weight,
                   std::span<const float> bias, std::span<float> output);

/// input_gradient = output_gradient × weight.
void linear_input_gradient(weight_shape size, std::span<const float> output_gradient,
                           row_runs weight, std::span<float> input_gradient);

/// How many values the factors take for each row of a batch.
std::size_t factor_width(weight_shape size);

/// Writes the factors of some rows. They cross links, so they are laid out alike on every CPU.
void write_factors(weight_shape size, std::span<const float> output_gradient,
                   std::span<const float> input, std::span<float> factors);

/// Takes some rows of a weight's gradient, which last only for the call.
using gradient_rows_handler = std::function<void(range units, std::span<const float> gradient)>;

/// Computes the rows `units` of the weight's gradient, over the rows of all `factors`. Each of
/// those is what one call of `write_factors` wrote, or empty. It works on the calling thread alone,
/// and gives `use` each block of rows while that is in the cache.
void weight_gradient(weight_shape size, row_runs factors, range units,
                     const gradient_rows_handler& use);

/// Writes the whole gradient of the bias.
void bias_gradient(weight_shape size, row_runs factors, std::span<float> out);

}  // namespace troupe::internal
