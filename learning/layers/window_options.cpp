#include "learning/layers/window_options.hpp"

namespace troupe::internal {
namespace {

namespace window_keys {
constexpr std::int64_t most = 1 << 16;
constexpr integers_option kernel{
    "kernel", "The window's size: one integer, or [height, width].", 2, {1, most}};
constexpr integers_option stride{"stride", "The step between windows.", 2, {1, most}, 1};
constexpr integers_option padding{"padding", "Zeros added on each side.", 2, {0, most}, 0};

constexpr integers_option pooling_stride{
    "stride", "The step between windows. By default the kernel.", 2, {1, most}, optional_key};
constexpr integers_option pooling_padding{
    "padding", "Added on each side. At most half of the kernel.", 2, {0, most}, 0};
constexpr boolean_option ceil_mode{"ceil_mode", "Whether the output's size is rounded up.", false};
}  // namespace window_keys

sliding_window fit_window(const section& options, const layer_input& input, const shape& kernel,
                          const shape& stride, const shape& padding) {
  const shape& image = input.row_shape;
  if (image.size() != 3) {
    throw options.refuse(
        "",
        fmt::format("this layer needs rows of shape [channels, height, width], but '{}' gives {}",
                    input.name, format_shape(image)));
  }
  const auto axis = [&](std::size_t index) {
    if (kernel[index] > image[index + 1] + 2 * padding[index]) {
      throw options.refuse(window_keys::kernel,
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

}  // namespace

constinit const option_group convolution_window_keys{window_keys::kernel, window_keys::stride,
                                                     window_keys::padding};
constinit const option_group pooling_window_keys{window_keys::kernel, window_keys::pooling_stride,
                                                 window_keys::pooling_padding,
                                                 window_keys::ceil_mode};

sliding_window read_convolution_window(section& options, const layer_input& input) {
  const shape kernel = window_keys::kernel.read(options);
  const shape stride = window_keys::stride.read(options);
  return fit_window(options, input, kernel, stride, window_keys::padding.read(options));
}

sliding_window read_pooling_window(section& options, const layer_input& input) {
  const shape kernel = window_keys::kernel.read(options);
  const shape stride = window_keys::pooling_stride.read(options, kernel);
  sliding_window window =
      fit_window(options, input, kernel, stride, window_keys::pooling_padding.read(options));
  const window_axis& height = window.height;
  const window_axis& width = window.width;
  if (2 * height.padding > height.kernel || 2 * width.padding > width.kernel) {
    throw options.refuse(window_keys::pooling_padding,
                         fmt::format("[{}, {}] is more than half of the kernel, [{}, {}]",
                                     height.padding, width.padding, height.kernel, width.kernel));
  }
  window.height.rounds_up = window.width.rounds_up = window_keys::ceil_mode.read(options);
  return window;
}

shape output_shape(const sliding_window& window, std::size_t channels) {
  return {static_cast<std::int64_t>(channels), static_cast<std::int64_t>(window.height.output()),
          static_cast<std::int64_t>(window.width.output())};
}

}  // namespace troupe::internal
