#include "learning/kernels/pooling.hpp"

#include <algorithm>
#include <cmath>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/activation.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

constexpr std::uint32_t no_winner = 0xFFFF'FFFF;

/// The pixels under one place of the window.
struct pixel_block {
  range lines;
  range columns;
  std::size_t width = 0;

  std::uint32_t pixel(std::size_t line, std::size_t column) const {
    return static_cast<std::uint32_t>((lines.first + line) * width + columns.first + column);
  }

  /// The usual window, whose pixels get loops of their own that keep all four in registers.
  bool is_two_by_two() const { return lines.count == 2 && columns.count == 2; }
};

struct pixel_value {
  float value = 0;
  std::uint32_t pixel = 0;

  [[gnu::always_inline]] pixel_value against(pixel_value other) const {
    const bool loses = (other.value > value) | std::isnan(other.value);
    return {loses ? other.value : value, loses ? other.pixel : pixel};
  }

  [[gnu::always_inline]] pixel_value after_relu() const {
    const float result = rectified(value);
    return {result, result <= 0 ? no_winner : pixel};
  }
};

template <class Choose>
[[gnu::always_inline]] inline void choose_each(std::size_t channels, float* out,
                                               std::uint32_t* winners, Choose choose) {
  TROUPE_INDEPENDENT
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const pixel_value chosen = choose(channel);
    out[channel] = chosen.value;
    winners[channel] = chosen.pixel;
  }
}

void pool_block(pixel_block block, std::size_t channels, bool rectifies, const float* image,
                float* out, std::uint32_t* winners) {
  const auto at = [=](std::size_t line, std::size_t column, std::size_t channel) {
    return pixel_value{image[block.pixel(line, column) * channels + channel],
                       block.pixel(line, column)};
  };
  const auto so_far = [=](std::size_t channel) {
    return pixel_value{out[channel], winners[channel]};
  };
  if (block.is_two_by_two()) {
    choose_each(channels, out, winners, [=](std::size_t channel) {
      return at(0, 0, channel)
          .against(at(0, 1, channel))
          .against(at(1, 0, channel))
          .against(at(1, 1, channel));
    });
  } else {
    choose_each(channels, out, winners, [=](std::size_t channel) { return at(0, 0, channel); });
    for (std::size_t line = 0; line < block.lines.count; ++line) {
      for (std::size_t column = 0; column < block.columns.count; ++column)
        choose_each(channels, out, winners, [=](std::size_t channel) {
          return so_far(channel).against(at(line, column, channel));
        });
    }
  }
  if (rectifies)
    choose_each(channels, out, winners,
                [=](std::size_t channel) { return so_far(channel).after_relu(); });
}

void route_block(pixel_block block, std::size_t channels, bool adds, const std::uint32_t* winners,
                 const float* output_gradient, float* out) {
  const auto route = [=](std::uint32_t pixel, std::size_t channel, bool onto_earlier) {
    const float gradient = output_gradient[channel];
    const float share = winners[channel] == pixel ? gradient : 0.0F;
    float& place = out[pixel * channels + channel];
    place = onto_earlier ? place + share : share;
  };
  if (block.is_two_by_two() && !adds) {
    TROUPE_INDEPENDENT
    for (std::size_t channel = 0; channel < channels; ++channel) {
      route(block.pixel(0, 0), channel, false);
      route(block.pixel(0, 1), channel, false);
      route(block.pixel(1, 0), channel, false);
      route(block.pixel(1, 1), channel, false);
    }
    return;
  }
  for (std::size_t line = 0; line < block.lines.count; ++line) {
    for (std::size_t column = 0; column < block.columns.count; ++column) {
      TROUPE_INDEPENDENT
      for (std::size_t channel = 0; channel < channels; ++channel)
        route(block.pixel(line, column), channel, adds);
    }
  }
}

/// Calls `visit(block, first output)` for each place of the window.
template <class Visit>
void for_each_place(const sliding_window& window, Visit visit) {
  const std::size_t downs = window.height.output();
  const std::size_t acrosses = window.width.output();
  for (std::size_t down = 0; down < downs; ++down) {
    const range lines = window.height.covered(down);
    for (std::size_t across = 0; across < acrosses; ++across)
      visit({lines, window.width.covered(across), window.width.input},
            (down * acrosses + across) * window.channels);
  }
}

TROUPE_VECTORISED_WHOLE void pool_image(sliding_window window, bool rectifies, const float* image,
                                        float* out, std::uint32_t* winners) {
  for_each_place(window, [=](pixel_block block, std::size_t first) {
    pool_block(block, window.channels, rectifies, image, out + first, winners + first);
  });
}

bool covers_each_once(const window_axis& axis) {
  return axis.stride == axis.kernel && axis.output() * axis.stride >= axis.padding + axis.input;
}

TROUPE_VECTORISED_WHOLE void route_image(sliding_window window, const std::uint32_t* winners,
                                         const float* output_gradient, float* input_gradient) {
  const bool adds = !covers_each_once(window.height) || !covers_each_once(window.width);
  if (adds)
    std::fill_n(input_gradient, window.input_size(), 0.0F);
  for_each_place(window, [=](pixel_block block, std::size_t first) {
    route_block(block, window.channels, adds, winners + first, output_gradient + first,
                input_gradient);
  });
}

}  // namespace

void max_pool(const sliding_window& window, std::span<const float> images, std::span<float> out,
              std::span<std::uint32_t> winners, bool rectifies) {
  const std::size_t inputs = window.input_size();
  const std::size_t outputs = window.output_pixels() * window.channels;
  const auto work = [&](range part) {
    for (std::size_t row = part.first; row < part.end(); ++row)
      pool_image(window, rectifies, &images[row * inputs], &out[row * outputs],
                 &winners[row * outputs]);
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
