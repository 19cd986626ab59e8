#include "learning/kernels/dot_products.hpp"

#include <cstring>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/tiled_product.hpp"

namespace troupe::internal {
namespace {

/// Four sums take turns, so that none waits for its last addition.
[[gnu::always_inline]] inline float interleaved_dot(const float* left, const float* right,
                                                    std::size_t count) {
  using eight = float __attribute__((vector_size(8 * sizeof(float))));
  const auto add_eight = [=](eight& sum, std::size_t first) {
    eight of_left;
    eight of_right;
    std::memcpy(&of_left, left + first, sizeof of_left);
    std::memcpy(&of_right, right + first, sizeof of_right);
    sum += of_left * of_right;
  };
  std::array<eight, 4> sums{};
  std::size_t done = 0;
  for (; done + 32 <= count; done += 32) {
    for (std::size_t turn = 0; turn < sums.size(); ++turn)
      add_eight(sums[turn], done + 8 * turn);
  }
  eight lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; done + 8 <= count; done += 8)
    add_eight(lanes, done);
  float rest = 0;
  for (; done < count; ++done)
    rest += left[done] * right[done];
  const auto four = __builtin_shufflevector(lanes, lanes, 0, 1, 2, 3) +
                    __builtin_shufflevector(lanes, lanes, 4, 5, 6, 7);
  return (four[0] + four[2]) + (four[1] + four[3]) + rest;
}

TROUPE_VECTORISED_WHOLE void dot_each_pair(const float* left, range rows, const float* right,
                                           range columns, std::size_t depth,
                                           product_target target) {
  const auto write = [&](std::size_t row, std::size_t column) {
    const product_target place = target.from(row, column);
    *place.out = (place.start == nullptr ? 0 : *place.start) +
                 interleaved_dot(left + row * depth, right + column * depth, depth);
  };
  // The longer factor is read once.
  const bool is_tall = rows.count >= columns.count;
  const range longer = is_tall ? rows : columns;
  const range shorter = is_tall ? columns : rows;
  for (std::size_t outer = longer.first; outer < longer.end(); ++outer) {
    for (std::size_t inner = shorter.first; inner < shorter.end(); ++inner)
      write(is_tall ? outer : inner, is_tall ? inner : outer);
  }
}

}  // namespace

void dot_products(std::span<const float> left, std::span<const float> right, std::size_t depth,
                  const product_target& target) {
  const std::size_t rows = left.size() / depth;
  const std::size_t columns = right.size() / depth;
  share_product(rows, depth, columns, [&](range own_rows, range own_columns) {
    dot_each_pair(left.data(), own_rows, right.data(), own_columns, depth, target);
  });
}

}  // namespace troupe::internal
