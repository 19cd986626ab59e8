#include "learning/kernels/convolution.hpp"

#include "learning/kernels/rounding.hpp"
#include "learning/kernels/threads.hpp"
#include "tests/learning/net/test_net.hpp"

namespace troupe::internal {
namespace {

template <class Number>
struct convolution_results {
  std::vector<Number> output, input_gradient, weight_gradient, bias_gradient;
};

struct convolution_case {
  convolution_case(const convolution_spec& given, std::size_t rows)
      : spec(given),
        images(noise(rows * spec.window.input_size(), "images")),
        weights(noise(spec.output_channels * spec.window.channels * 9, "weights")),
        bias(noise(spec.has_bias ? spec.output_channels : 0, "bias")),
        slopes(noise(rows * spec.window.output_pixels() * spec.output_channels, "slopes")) {}

  template <class Number>
  convolution_results<Number> filled_with(Number value) const {
    return {std::vector(slopes.size(), value), std::vector(images.size(), value),
            std::vector(weights.size(), value), std::vector(bias.size(), value)};
  }

  convolution_results<double> by_definition() const {
    const sliding_window& window = spec.window;
    auto sums = filled_with(0.0);
    for (std::size_t out = 0; out < slopes.size(); ++out) {
      const std::size_t unit = out % spec.output_channels;
      const std::size_t place = out / spec.output_channels % window.output_pixels();
      const std::size_t image = out / spec.output_channels / window.output_pixels();
      if (spec.has_bias) {
        sums.output[out] = bias[unit];
        sums.bias_gradient[unit] += slopes[out];
      }
      for (std::size_t tap = 0; tap < 9; ++tap) {
        const std::size_t line =
            place / window.width.output() * window.height.stride + tap / 3 - window.height.padding;
        const std::size_t column =
            place % window.width.output() * window.width.stride + tap % 3 - window.width.padding;
        if (line >= window.height.input || column >= window.width.input)
          continue;
        const std::size_t pixel =
            (image * window.height.input + line) * window.width.input + column;
        for (std::size_t channel = 0; channel < window.channels; ++channel) {
          const std::size_t in = pixel * window.channels + channel;
          const std::size_t weight = (unit * window.channels + channel) * 9 + tap;
          sums.output[out] += images[in] * weights[weight];
          sums.input_gradient[in] += slopes[out] * weights[weight];
          sums.weight_gradient[weight] += slopes[out] * images[in];
        }
      }
    }
    return sums;
  }

  void expect(const convolution_results<double>& wanted, precision factors) const {
    const auto kernel = make_convolution(spec);
    kernel->multiply_in(factors);
    // The second time, its memory holds what the first left there.
    for (int time = 0; time < 2; ++time) {
      auto got = filled_with(not_a_number);
      kernel->forward(images, weights, bias, got.output);
      kernel->parameter_gradients(images, slopes, got.weight_gradient, got.bias_gradient);
      kernel->input_gradient(slopes, weights, got.input_gradient);
      expect_close(got.output, wanted.output, 1e-4);
      expect_close(got.input_gradient, wanted.input_gradient, 1e-4);
      expect_close(got.weight_gradient, wanted.weight_gradient, 1e-4);
      expect_close(got.bias_gradient, wanted.bias_gradient, 1e-4);
    }
  }

  convolution_spec spec;
  std::vector<float> images, weights, bias, slopes;
};

TEST(convolution, tiles_follow_the_definition_at_every_edge_and_on_any_threads) {
  // Odd and even sides, each padding, channels that fill no vector, and more than one block.
  const std::vector<convolution_case> cases{{{{{6, 3, 1, 0}, {7, 3, 1, 0}, 16}, 16}, 1},
                                            {{{{5, 3, 1, 1}, {4, 3, 1, 1}, 17}, 35, false}, 3},
                                            {{{{2, 3, 1, 2}, {7, 3, 1, 1}, 33}, 16}, 2},
                                            {{{{22, 3, 1, 1}, {19, 3, 1, 2}, 16}, 19}, 2}};
  for (const convolution_case& each : cases) {
    const auto wanted = each.by_definition();
    for (const std::uint32_t threads : {3, 2, 1}) {
      SCOPED_TRACE(fmt::format("{} lines, {} threads", each.spec.window.height.input, threads));
      use_kernel_threads(threads);
      each.expect(wanted, precision::float32);
    }
  }
}

TEST(convolution, in_bfloat16_rounds_only_the_factors) {
  if (!cpu_multiplies_bfloat16())
    GTEST_SKIP() << "this CPU has no bfloat16";
  use_kernel_threads(1);
  for (const std::size_t channels : {5, 32}) {
    const convolution_case exact({{{9, 3, 2, 1}, {8, 3, 1, 1}, channels}, 19}, 3);
    convolution_case rounded = exact;
    for (std::vector<float>* factors : {&rounded.images, &rounded.weights, &rounded.slopes}) {
      for (float& value : *factors)
        value = troupe::bfloat16(value);
    }
    exact.expect(rounded.by_definition(), precision::bfloat16);
  }
}

}  // namespace
}  // namespace troupe::internal
