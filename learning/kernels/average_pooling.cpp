#include "learning/kernels/average_pooling.hpp"

#include <algorithm>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// Calls `visit(output offset, input offset, weight)` for each pixel under each window.
template <class Visit>
[[gnu::always_inline]] inline void for_averaged_pixels(const average_pooling& pooling,
                                                       Visit visit) {
  const sliding_window& window = pooling.window;
  const auto counted = [&](const window_axis& axis, std::size_t place) {
    return pooling.counts_padding
               ? std::min(axis.kernel, axis.input + 2 * axis.padding - place * axis.stride)
               : axis.covered(place).count;
  };
  const std::size_t height = window.height.output();
  const std::size_t width = window.width.output();
  for (std::size_t down = 0; down < height; ++down) {
    const range lines = window.height.covered(down);
    for (std::size_t across = 0; across < width; ++across) {
      const range columns = window.width.covered(across);
      const std::size_t divisor =
          pooling.divisor > 0 ? pooling.divisor
                              : counted(window.height, down) * counted(window.width, across);
      const float weight = 1 / static_cast<float>(divisor);
      for (std::size_t line = lines.first; line < lines.end(); ++line) {
        for (std::size_t column = columns.first; column < columns.end(); ++column) {
          visit((down * width + across) * window.channels,
                (line * window.width.input + column) * window.channels, weight);
        }
      }
    }
  }
}

inline void add_weighted(const float* __restrict in, float weight, std::size_t count,
                         float* __restrict out) {
  for (std::size_t index = 0; index < count; ++index)
    out[index] += weight * in[index];
}

TROUPE_VECTORISED void average_image(average_pooling pooling, const float* image, float* out) {
  const std::size_t channels = pooling.window.channels;
  std::fill_n(out, pooling.window.output_pixels() * channels, 0.0F);
  for_averaged_pixels(pooling, [=](std::size_t output, std::size_t input, float weight) {
    add_weighted(image + input, weight, channels, out + output);
  });
}

TROUPE_VECTORISED void spread_over_image(average_pooling pooling, const float* gradient,
                                         float* image) {
  const std::size_t channels = pooling.window.channels;
  std::fill_n(image, pooling.window.input_size(), 0.0F);
  for_averaged_pixels(pooling, [=](std::size_t output, std::size_t input, float weight) {
    add_weighted(gradient + output, weight, channels, image + input);
  });
}

}  // namespace

void average_pool(const average_pooling& pooling, std::span<const float> images,
                  std::span<float> out) {
  const std::size_t inputs = pooling.window.input_size();
  const std::size_t outputs = pooling.window.output_pixels() * pooling.window.channels;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row)
      average_image(pooling, &images[row * inputs], &out[row * outputs]);
  };
  share_among_threads(images.size() / inputs, std::cref(work));
}

void average_pool_gradient(const average_pooling& pooling, std::span<const float> output_gradient,
                           std::span<float> input_gradient) {
  const std::size_t inputs = pooling.window.input_size();
  const std::size_t outputs = pooling.window.output_pixels() * pooling.window.channels;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row)
      spread_over_image(pooling, &output_gradient[row * outputs], &input_gradient[row * inputs]);
  };
  share_among_threads(input_gradient.size() / inputs, std::cref(work));
}

}  // namespace troupe::internal
