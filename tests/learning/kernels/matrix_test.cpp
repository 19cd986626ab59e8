#include "learning/kernels/matrix.hpp"

#include "learning/kernels/threads.hpp"
#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {
namespace {

struct product_case {
  std::size_t rows, depth, columns;
  bool flip_left, flip_right;
};

/// The product of seeded factors, with all three matrices `offset` floats into their memory.
std::vector<float> product(const product_case& sizes, std::size_t offset) {
  const auto shifted = [offset](std::vector<float> values) {
    values.insert(values.begin(), offset, not_a_number);
    return values;
  };
  const std::vector<float> left = shifted(noise(sizes.rows * sizes.depth, "left"));
  const std::vector<float> right = shifted(noise(sizes.depth * sizes.columns, "right"));
  std::vector<float> out(offset + sizes.rows * sizes.columns, not_a_number);
  multiply({&left[offset], sizes.rows, sizes.depth, sizes.flip_left},
           {&right[offset], sizes.depth, sizes.columns, sizes.flip_right},
           std::span(out).subspan(offset));
  return {out.begin() + static_cast<std::ptrdiff_t>(offset), out.end()};
}

std::vector<double> plain_product(const product_case& sizes) {
  const std::vector<float> left = noise(sizes.rows * sizes.depth, "left");
  const std::vector<float> right = noise(sizes.depth * sizes.columns, "right");
  std::vector<double> out(sizes.rows * sizes.columns);
  for (std::size_t place = 0; place < out.size(); ++place) {
    const std::size_t row = place / sizes.columns;
    const std::size_t column = place % sizes.columns;
    for (std::size_t term = 0; term < sizes.depth; ++term) {
      out[place] +=
          left[sizes.flip_left ? term * sizes.rows + row : row * sizes.depth + term] *
          right[sizes.flip_right ? column * sizes.depth + term : term * sizes.columns + column];
    }
  }
  return out;
}

// Vectors are here because libraries give them code of their own, which may peel to align.
TEST(matrix, products_are_right_and_do_not_depend_on_alignment) {
  use_kernel_threads(1);
  const std::vector<product_case> cases{{1, 1, 1},   {1, 300, 70}, {70, 300, 1},
                                        {33, 1, 65}, {1, 500, 1},  {35, 130, 67}};
  for (product_case sizes : cases) {
    for (const unsigned flips : {0, 1, 2, 3}) {
      sizes.flip_left = (flips & 1U) != 0;
      sizes.flip_right = (flips & 2U) != 0;
      SCOPED_TRACE(fmt::format("{} {} {} {}", sizes.rows, sizes.depth, sizes.columns, flips));
      const std::vector<float> first = product(sizes, 0);
      expect_close(first, plain_product(sizes), 1e-4);
      for (std::size_t offset = 1; offset < 16; ++offset)
        ASSERT_TRUE(same_bits(product(sizes, offset), first)) << offset;
    }
  }
}

}  // namespace
}  // namespace troupe::internal
