#pragma once

#include "learning/kernels/window.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// `kernel`, `stride` and `padding`, each one integer or [height, width]. Pooling adds `ceil_mode`.
extern const option_group convolution_window_keys;
extern const option_group pooling_window_keys;

/// Refuses an input that is no image, or that the kernel does not fit in.
sliding_window read_convolution_window(section& options, const layer_input& input);

/// Likewise, for a layer whose every window must cover some of the image.
sliding_window read_pooling_window(section& options, const layer_input& input);

/// [channels, height, width] of the image that `window` gives.
shape output_shape(const sliding_window& window, std::size_t channels);

}  // namespace troupe::internal
