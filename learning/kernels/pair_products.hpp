#pragma once

#include <cstddef>
#include <span>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/table_rows.hpp"

namespace troupe::internal {

/// For each row, the sum of dot products over all pairs of its vectors, in time linear in their
/// count. Each vector is multiplied by the sum of those before it, which unlike the usual
/// (Σx)² − Σx² subtracts no two large numbers. A gradient must follow `forward` on the same rows.
class pair_products {
 public:
  explicit pair_products(std::size_t dim) : dim_(dim) {}

  /// The vectors are `in`, which is [rows, fields, dim].
  void forward(std::span<const float> in, std::span<float> out);
  void gradient(std::span<const float> in, std::span<const float> output_gradient,
                std::span<float> input_gradient);

  /// The vectors are the entries' table rows times their values.
  void forward(const key_rows& keys, const table_pass& table, std::span<float> out);
  void gradient(const key_rows& keys, std::span<const float> output_gradient,
                const table_pass& table);

 private:
  std::size_t dim_;
  /// For each row, the sum of its vectors.
  buffer<float> sums_;
  /// One row's result, before it is summed over `dim`.
  buffer<float> products_;
};

}  // namespace troupe::internal
