#include "learning/kernels/pooling.hpp"

#include <algorithm>
#include <cmath>

#include "learning/kernels/threads.hpp"
#include "learning/kernels/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED void pool_image(sliding_window window, const float* __restrict image,
                                  float* __restrict out, std::uint32_t* __restrict winners) {
  const std::size_t channels = window.channels;
  for (std::size_t down = 0; down < window.height.output(); ++down) {
    const range lines = window.height.covered(down);
    for (std::size_t across = 0; across < window.width.output(); ++across) {
      const range columns = window.width.covered(across);
      const std::size_t corner = lines.first * window.width.input + columns.first;
      for (std::size_t channel = 0; channel < channels; ++channel) {
        out[channel] = image[corner * channels + channel];
        winners[channel] = static_cast<std::uint32_t>(corner);
      }
      for (std::size_t line = lines.first; line < lines.end(); ++line) {
        for (std::size_t column = columns.first; column < columns.end(); ++column) {
          const std::size_t pixel = line * window.width.input + column;
          for (std::size_t channel = 0; channel < channels; ++channel) {
            const float value = image[pixel * channels + channel];
            const bool wins = (value > out[channel]) | std::isnan(value);
            out[channel] = wins ? value : out[channel];
            winners[channel] = wins ? static_cast<std::uint32_t>(pixel) : winners[channel];
          }
        }
      }
      out += channels;
      winners += channels;
    }
  }
}

void route_image(const sliding_window& window, const std::uint32_t* winners,
                 const float* output_gradient, float* input_gradient) {
  const std::size_t channels = window.channels;
  std::fill_n(input_gradient, window.input_size(), 0.0F);
  const std::size_t outputs = window.output_pixels() * channels;
  for (std::size_t first = 0; first < outputs; first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel)
      input_gradient[winners[first + channel] * channels + channel] +=
          output_gradient[first + channel];
  }
}

}  // namespace

void max_pool(const sliding_window& window, std::span<const float> images, std::span<float> out,
              std::span<std::uint32_t> winners) {
  const std::size_t inputs = window.input_size();
  const std::size_t outputs = window.output_pixels() * window.channels;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row)
      pool_image(window, &images[row * inputs], &out[row * outputs], &winners[row * outputs]);
  };
  share_among_threads(images.size() / inputs, std::cref(work));
}

void max_pool_gradient(const sliding_window& window, std::span<const std::uint32_t> winners,
                       std::span<const float> output_gradient, std::span<float> input_gradient) {
  const std::size_t inputs = window.input_size();
  const std::size_t outputs = window.output_pixels() * window.channels;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row) {
      route_image(window, &winners[row * outputs], &output_gradient[row * outputs],
                  &input_gradient[row * inputs]);
    }
  };
  share_among_threads(input_gradient.size() / inputs, std::cref(work));
}

}  // namespace troupe::internal
