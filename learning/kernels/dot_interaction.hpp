#pragma once

#include <cstddef>
#include <span>

namespace troupe::internal {

/// Rows of shape [fields, dim], with at least 2 fields.
struct field_vectors {
  std::size_t fields = 2;
  std::size_t dim = 1;

  std::size_t size() const { return fields * dim; }
  std::size_t pairs() const { return fields * (fields - 1) / 2; }
};

/// For each row, the dot products of its fields (1, 0), (2, 0), (2, 1), (3, 0) and so on.
void dot_all_pairs(field_vectors form, std::span<const float> in, std::span<float> out);

void dot_all_pairs_gradient(field_vectors form, std::span<const float> in,
                            std::span<const float> output_gradient,
                            std::span<float> input_gradient);

}  // namespace troupe::internal
