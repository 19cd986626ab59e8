#include "learning/kernels/convolution.hpp"

namespace troupe::internal {

// Each is defined in the file of its name.
std::unique_ptr<convolution> make_direct_convolution(const convolution_spec& spec);
std::unique_ptr<convolution> make_unfolded_convolution(const convolution_spec& spec);

std::unique_ptr<convolution> make_convolution(const convolution_spec& spec) {
  const sliding_window& window = spec.window;
  // oneDNN's weight gradient vectorises across input channels, and is slow with only a few.
  const bool few_channels = window.channels < 4;
  // oneDNN 2.6 writes beyond its scratchpad in some strided 1×1 convolutions of channels-last
  // images.
  const bool pointwise = window.height.kernel == 1 && window.width.kernel == 1;
  return few_channels || pointwise ? make_unfolded_convolution(spec)
                                   : make_direct_convolution(spec);
}

}  // namespace troupe::internal
