#include "learning/kernels/matrix.hpp"

#include "learning/kernels/rounding.hpp"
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

/// Small whole numbers are exact in either precision, and in any order.
void expect_exact_products(const product_case& sizes, product_options options) {
  const auto whole = [](std::size_t count, std::string_view name) {
    std::vector<float> values = noise(count, name);
    for (float& value : values)
      value = std::round(8 * value);
    return values;
  };
  const std::size_t each = sizes.rows * sizes.columns;
  const auto left = whole(options.count * sizes.rows * sizes.depth, "left");
  const auto right = whole(options.count * sizes.depth * sizes.columns, "right");
  const auto bias = whole(sizes.depth % 2 * sizes.columns, "bias");
  options.bias = bias;
  // What lies beyond the result must stay.
  std::vector<float> out = whole(options.count * each + 64, "out");
  std::vector<float> wanted = out;
  for (std::size_t place = 0; place < options.count * each; ++place) {
    const std::size_t row = place % each / sizes.columns;
    const std::size_t column = place % sizes.columns;
    const float* const first = &left[place / each * sizes.rows * sizes.depth];
    const float* const second = &right[place / each * sizes.depth * sizes.columns];
    float sum = (options.mode == product_mode::accumulate ? out[place] : 0) +
                (bias.empty() ? 0 : bias[column]);
    for (std::size_t term = 0; term < sizes.depth; ++term) {
      sum += first[sizes.flip_left ? term * sizes.rows + row : row * sizes.depth + term] *
             second[sizes.flip_right ? column * sizes.depth + term : term * sizes.columns + column];
    }
    wanted[place] = sum;
  }
  multiply({left.data(), sizes.rows, sizes.depth, sizes.flip_left},
           {right.data(), sizes.depth, sizes.columns, sizes.flip_right}, out, options);
  expect_close(out, wanted, 0);
}

// oneDNN compiles other code for each shape, option and count of threads.
TEST(matrix, products_are_right_for_random_shapes_and_options) {
  const random_stream chance(1, "products");
  const char* const asked = std::getenv("TROUPE_PRODUCT_TRIALS");
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t end) { return chance.bits(draws++) % end; };
  for (int trial = 0; trial < (asked != nullptr ? std::stoi(asked) : 150); ++trial) {
    std::array<std::size_t, 3> sides{1 + below(70), 1 + below(70), 1 + below(70)};
    sides.at(below(3)) += below(4) == 0 ? below(1500) : 0;
    use_kernel_threads(static_cast<std::uint32_t>(1 + below(3)));
    const product_case sizes{sides[0], sides[1], sides[2], below(2) == 0, below(2) == 0};
    const product_options options{
        .mode = below(2) == 0 ? product_mode::accumulate : product_mode::overwrite,
        .factors =
            below(3) == 0 && cpu_multiplies_bfloat16() ? precision::bfloat16 : precision::float32,
        .count = 1 + below(2) * below(4)};
    SCOPED_TRACE(fmt::format("{} of {} on {} threads, flips {} {}, mode {}, {}", options.count,
                             fmt::join(sides, " "), kernel_threads(), sizes.flip_left,
                             sizes.flip_right, static_cast<int>(options.mode),
                             to_string(options.factors)));
    expect_exact_products(sizes, options);
  }
}

TEST(matrix, transposes_every_size_round_its_blocks) {
  for (std::size_t rows = 1; rows < 10; ++rows) {
    for (std::size_t columns = 1; columns < 10; ++columns) {
      const std::vector<float> in = noise(2 * rows * columns, "in");
      std::vector<float> out(in.size(), not_a_number);
      transpose_each(in, rows, columns, out);
      for (std::size_t place = 0; place < in.size(); ++place) {
        const std::size_t within = place % (rows * columns);
        ASSERT_EQ(out[place - within + within % columns * rows + within / columns], in[place]);
      }
    }
  }
}

}  // namespace
}  // namespace troupe::internal
