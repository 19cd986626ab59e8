#pragma once

#include <cstddef>
#include <span>

namespace troupe::internal {

/// One value for each row, such as a column of a row-major matrix.
template <class Value>
struct one_per_row {
  Value* first = nullptr;
  std::size_t stride = 1;

  Value& operator[](std::size_t row) const { return first[row * stride]; }
};

/// Adds each row of `in`, of `width` values, times its factor to that row of `out`.
void add_scaled_rows(one_per_row<const float> factors, std::span<const float> in, std::size_t width,
                     std::span<float> out);

/// The dot product of each row of `left` with that row of `right`.
void dot_rows(std::span<const float> left, std::span<const float> right, std::size_t width,
              one_per_row<float> out);

}  // namespace troupe::internal
