#include "learning/layers/window_options.hpp"

namespace troupe::internal {

sliding_window read_window(section& options, const layer_input& input, default_stride fallback) {
  constexpr std::int64_t most = 1 << 16;
  const shape kernel = options.integers("kernel", 2, {1, most});
  const shape stride = options.integers("stride", 2, {1, most},
                                        fallback == default_stride::kernel ? kernel : shape{1, 1});
  const shape padding = options.integers("padding", 2, {0, most}, shape{0, 0});

  const shape& image = input.row_shape;
  if (image.size() != 3) {
    throw options.refuse(
        "",
        fmt::format("this layer needs rows of shape [channels, height, width], but '{}' gives {}",
                    input.name, format_shape(image)));
  }
  const auto axis = [&](std::size_t index) {
    if (kernel[index] > image[index + 1] + 2 * padding[index]) {
      throw options.refuse("kernel",
                           fmt::format("{} does not fit in the {} that '{}' gives, with padding {}",
                                       format_shape(kernel), format_shape(image), input.name,
                                       format_shape(padding)));
    }
    return window_axis{
        static_cast<std::size_t>(image[index + 1]), static_cast<std::size_t>(kernel[index]),
        static_cast<std::size_t>(stride[index]), static_cast<std::size_t>(padding[index])};
  };
  return {axis(0), axis(1), static_cast<std::size_t>(image[0])};
}

sliding_window read_pooling_window(section& options, const layer_input& input) {
  sliding_window window = read_window(options, input, default_stride::kernel);
  const window_axis& height = window.height;
  const window_axis& width = window.width;
  if (2 * height.padding > height.kernel || 2 * width.padding > width.kernel) {
    throw options.refuse(
        "padding", fmt::format("[{}, {}] is more than half of the kernel, [{}, {}]", height.padding,
                               width.padding, height.kernel, width.kernel));
  }
  // The default stays out of the canonical text, which released models and identities hold.
  if (options.has("ceil_mode") && section(options).boolean("ceil_mode"))
    window.height.rounds_up = window.width.rounds_up = options.boolean("ceil_mode");
  return window;
}

shape output_shape(const sliding_window& window, std::size_t channels) {
  return {static_cast<std::int64_t>(channels), static_cast<std::int64_t>(window.height.output()),
          static_cast<std::int64_t>(window.width.output())};
}

}  // namespace troupe::internal
