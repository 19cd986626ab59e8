#include "learning/kernels/convolution.hpp"

#include <algorithm>

namespace troupe::internal {

// Each is defined in the file of its name.
std::unique_ptr<convolution> make_direct_convolution(const convolution_spec& spec);
std::unique_ptr<convolution> make_unfolded_convolution(const convolution_spec& spec);
std::unique_ptr<convolution> make_winograd_convolution(const convolution_spec& spec);

std::unique_ptr<convolution> make_convolution(const convolution_spec& spec) {
  const sliding_window& window = spec.window;
  const auto suits_tiles = [](const window_axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.padding <= 2 && axis.output() >= 4;
  };
  // With fewer channels, the transforms cost more than they save.
  if (suits_tiles(window.height) && suits_tiles(window.width) &&
      std::min(window.channels, spec.output_channels) >= 16)
    return make_winograd_convolution(spec);
  // oneDNN's weight gradient vectorises across input channels, and is slow with only a few.
  const bool few_channels = window.channels < 4;
  // oneDNN 2.6 writes beyond its scratchpad in some strided 1×1 convolutions of channels-last
  // images.
  const bool pointwise = window.height.kernel == 1 && window.width.kernel == 1;
  return few_channels || pointwise ? make_unfolded_convolution(spec)
                                   : make_direct_convolution(spec);
}

}  // namespace troupe::internal
