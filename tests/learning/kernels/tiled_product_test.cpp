#include "learning/kernels/tiled_product.hpp"

#include "learning/kernels/linear_products.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/tile_loops.hpp"
#include "learning/kernels/vector_unit.hpp"
#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {
namespace {

/// Noise of which about `zeros` in 8 are zero.
std::vector<float> noise_with_zeros(std::size_t count, std::string_view name, std::size_t zeros) {
  const random_stream chance(2, name);
  std::vector<float> values = noise(count, name);
  for (std::size_t index = 0; index < count; ++index) {
    if (chance.bits(index) % 8 < zeros)
      values[index] = index % 2 == 0 ? 0.0F : -0.0F;
  }
  return values;
}

/// A matrix in runs of `run_rows` stored rows, each in memory of its own, after an empty run.
class stored_matrix {
 public:
  stored_matrix(std::vector<float> values, std::size_t columns, bool is_transposed,
                std::size_t run_rows)
      : values_(std::move(values)),
        columns_(columns),
        is_transposed_(is_transposed),
        width_(is_transposed ? values_.size() / columns : columns),
        memory_(1) {
    for (std::size_t place = 0; place < values_.size(); ++place) {
      if (place % (run_rows * width_) == 0)
        memory_.emplace_back().reserve(std::min(run_rows * width_, values_.size() - place));
      memory_.back().push_back(is_transposed ? at(place % width_, place / width_) : values_[place]);
    }
    runs_.assign(memory_.begin(), memory_.end());
  }

  float at(std::size_t row, std::size_t column) const { return values_[row * columns_ + column]; }
  row_runs runs() const { return runs_; }

  matrix_view view() const {
    const matrix_view stored(runs_, width_);
    return is_transposed_ ? stored.transposed() : stored;
  }

 private:
  std::vector<float> values_;
  std::size_t columns_;
  bool is_transposed_;
  std::size_t width_;
  std::vector<std::vector<float>> memory_;
  std::vector<std::span<const float>> runs_;
};

/// `start` + left × right, in rows of `stride`.
std::vector<double> sums_of(const stored_matrix& left, const stored_matrix& right,
                            const std::vector<float>& start, std::size_t stride) {
  std::vector<double> sums(start.begin(), start.end());
  const std::size_t depth = left.view().columns();
  const std::size_t columns = right.view().columns();
  for (std::size_t row = 0; row < start.size() / stride; ++row) {
    for (std::size_t term = 0; term < depth; ++term) {
      for (std::size_t column = 0; column < columns; ++column)
        sums[row * stride + column] += left.at(row, term) * right.at(term, column);
    }
  }
  return sums;
}

void expect_methods_to_agree(const product_tiles& tiles) {
  const random_stream chance(1, "methods");
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t end) { return chance.bits(draws++) % end; };
  for (std::size_t trial = 0; trial < 140; ++trial) {
    // One side is at times longer than any block of it.
    std::array<std::size_t, 3> sides{1 + below(20), 1 + below(40), 1 + below(140)};
    sides.at(trial % 3) += trial % 4 == 0 ? 520 + below(40) : 0;
    // The last ones suit reading the right factor where it lies.
    const bool is_plain = trial >= 120;
    if (is_plain)
      sides[2] = 16 * (5 + below(4));
    const auto [rows, depth, columns] = sides;
    SCOPED_TRACE(fmt::format("trial {}: {}", trial, fmt::join(sides, " ")));
    const auto stored = [&](std::vector<float> values, std::size_t width) {
      const bool is_transposed = !is_plain && below(2) == 0;
      return stored_matrix(std::move(values), width, is_transposed,
                           below(2) == 0 ? 1000 : 1 + below(20));
    };
    const stored_matrix left = stored(noise_with_zeros(rows * depth, "left", below(9)), depth);
    const stored_matrix right = stored(noise(depth * columns, "right"), columns);
    // What lies between the rows of the result must stay.
    const std::size_t stride = columns + below(3);
    const std::vector<float> start = noise(rows * stride, "start");
    const auto result_of = [&](void (*method)(const tiled_product&)) {
      std::vector<float> out = start;
      method({left.view(), right.view(), product_target{out.data(), stride}.continued(), &tiles});
      return out;
    };
    const std::vector<float> dense = result_of(multiply_densely);
    expect_close(dense, sums_of(left, right, start, stride), 1e-4);
    ASSERT_TRUE(same_bits(result_of(multiply_transposed), dense));
    ASSERT_TRUE(same_bits(result_of(multiply_sparsely), dense));
    use_kernel_threads(static_cast<std::uint32_t>(1 + trial / 4 % 3));
    ASSERT_TRUE(same_bits(result_of(multiply), dense));
  }
}

TEST(tiled_product, every_method_gives_the_same_right_bits) {
  expect_methods_to_agree(chosen_product_tiles());
}

// So that the shapes of other instruction sets' tiles are tested on any CPU.
TEST(tiled_product, methods_agree_with_vectors_of_4_and_16) {
  using four = float __attribute__((vector_size(16)));
  using sixteen = float __attribute__((vector_size(64)));
  expect_methods_to_agree(make_product_tiles<portable_unit<four>, 2>());
  expect_methods_to_agree(make_product_tiles<portable_unit<sixteen>, 4>());
}

TEST(tiled_product, skipping_zeros_hides_no_infinity_and_changes_no_sign) {
  const auto product = [](const std::vector<float>& left, const std::vector<float>& right) {
    const stored_matrix row(left, left.size(), false, 1);
    const stored_matrix column(right, 1, false, 1);
    std::vector<float> dense(1);
    std::vector<float> sparse(1);
    multiply_densely({row.view(), column.view(), {dense.data(), 1}});
    multiply_sparsely({row.view(), column.view(), {sparse.data(), 1}});
    EXPECT_TRUE(same_bits(sparse, dense));
    return sparse.front();
  };
  EXPECT_TRUE(std::isnan(product({1, 0}, {1, std::numeric_limits<float>::infinity()})));
  EXPECT_TRUE(std::isnan(product({not_a_number, 0}, {1, 1})));
  EXPECT_EQ(product({-1e-30F, 0}, {1e-30F, 1}), 0);
  EXPECT_EQ(product({0, 1}, {3e38F, 3e38F}), 3e38F);
}

TEST(tiled_product, a_row_alone_gets_the_bits_that_it_has_in_a_batch) {
  if (chosen_vector_unit() == vector_unit::other)
    GTEST_SKIP() << "oneDNN multiplies on this CPU";
  use_kernel_threads(1);
  constexpr std::size_t depth = 77;
  for (const std::size_t units : {1, 3, 4, 40}) {
    const std::vector<float> weight = noise(units * depth, "weight");
    const std::vector<float> input = noise(65 * depth, "input");
    const auto first_output = [&](std::size_t rows) {
      std::vector<float> out(rows * units);
      multiply({input.data(), rows, depth}, matrix{weight.data(), units, depth}.transposed(), out);
      out.resize(units);
      return out;
    };
    EXPECT_TRUE(same_bits(first_output(1), first_output(65))) << units;
  }
}

TEST(linear_products, read_a_weight_in_runs) {
  use_kernel_threads(1);
  const weight_shape size{70, 45};
  const std::size_t rows = 9;
  const std::vector<float> weight = noise(size.units * size.features, "weight");
  const stored_matrix in_runs(weight, size.features, false, 16);
  const std::vector<float> input = noise(rows * size.features, "input");
  const std::vector<float> bias = noise(size.units, "bias");
  std::vector<float> output(rows * size.units, not_a_number);
  linear_output(size, input, in_runs.runs(), bias, output);
  for (std::size_t place = 0; place < output.size(); ++place) {
    double sum = bias[place % size.units];
    for (std::size_t term = 0; term < size.features; ++term)
      sum +=
          input[place / size.units * size.features + term] * in_runs.at(place % size.units, term);
    ASSERT_NEAR(output[place], sum, 1e-4);
  }

  std::vector<float> gradient(input.size(), not_a_number);
  linear_input_gradient(size, output, in_runs.runs(), gradient);
  expect_close(gradient,
               sums_of({output, size.units, false, rows}, in_runs, std::vector<float>(input.size()),
                       size.features),
               1e-4);
}

TEST(linear_products, a_gradient_depends_on_no_cut_of_the_units_or_of_the_batch) {
  const weight_shape size{150, 1700};
  const std::size_t rows = 11;
  const std::vector<float> input = noise(rows * size.features, "input");
  const std::vector<float> upstream = noise_with_zeros(rows * size.units, "upstream", 6);
  const auto gradient = [&](std::size_t workers, std::size_t servers) {
    std::vector<std::vector<float>> factors;
    for (std::size_t worker = 0; worker < workers; ++worker) {
      const range own = even_part(rows, workers, worker);
      write_factors(size,
                    std::span(upstream).subspan(own.first * size.units, own.count * size.units),
                    std::span(input).subspan(own.first * size.features, own.count * size.features),
                    factors.emplace_back(own.count * factor_width(size)));
    }
    const std::vector<std::span<const float>> runs(factors.begin(), factors.end());
    std::vector<float> out((size.features + 1) * size.units, not_a_number);
    for (std::size_t server = 0; server < servers; ++server) {
      weight_gradient(size, runs, even_part(size.units, servers, server),
                      [&](range units, std::span<const float> block) {
                        std::ranges::copy(block, &out[units.first * size.features]);
                      });
    }
    bias_gradient(size, runs, std::span(out).last(size.units));
    return out;
  };
  const std::vector<float> whole = gradient(1, 1);
  std::vector<double> wanted(whole.size());
  for (std::size_t place = 0; place < upstream.size(); ++place) {
    const std::size_t unit = place % size.units;
    wanted[size.units * size.features + unit] += upstream[place];
    for (std::size_t feature = 0; feature < size.features; ++feature) {
      wanted[unit * size.features + feature] +=
          upstream[place] * input[place / size.units * size.features + feature];
    }
  }
  expect_close(whole, wanted, 1e-5);
  EXPECT_TRUE(same_bits(gradient(2, 7), whole));
  EXPECT_TRUE(same_bits(gradient(13, 151), whole));
}

}  // namespace
}  // namespace troupe::internal
