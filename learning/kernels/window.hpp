#pragma once

#include <algorithm>
#include <cstddef>

#include "learning/base/ranges.hpp"

namespace troupe::internal {

/// How a window slides along one axis of an image. It must fit in the padded input.
struct window_axis {
  std::size_t input = 1;
  std::size_t kernel = 1;
  std::size_t stride = 1;
  std::size_t padding = 0;
  /// Whether a last window may hang over the padded input's end, if it starts before the padding.
  bool rounds_up = false;

  /// How many places the window takes.
  std::size_t output() const {
    const std::size_t room = input + 2 * padding - kernel;
    const std::size_t whole = room / stride + 1;
    return rounds_up && room % stride != 0 && whole * stride < input + padding ? whole + 1 : whole;
  }

  /// The input positions under the window at `place`, padding left out.
  range covered(std::size_t place) const {
    const range padded = overlap(range{place * stride, kernel}, {padding, input});
    return {padded.first - padding, padded.count};
  }
};

/// A window that slides over images. Kernels hold an image as [height, width, channels], so that
/// they can vectorise across channels whatever the CPU's vector width.
struct sliding_window {
  window_axis height;
  window_axis width;
  /// Of the input.
  std::size_t channels = 1;

  std::size_t input_size() const { return height.input * width.input * channels; }
  std::size_t output_pixels() const { return height.output() * width.output(); }
};

}  // namespace troupe::internal
