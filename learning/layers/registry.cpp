#include <array>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

// Each is defined in the file of its name.
layer_maker make_conv2d, make_flatten, make_linear, make_max_pool, make_relu;

std::span<const layer_type> built_in_layers() {
  static constexpr std::array types{
      layer_type{"conv2d", make_conv2d},      //
      layer_type{"flatten", make_flatten},    //
      layer_type{"linear", make_linear},      //
      layer_type{"max_pool", make_max_pool},  //
      layer_type{"relu", make_relu},          //
  };
  return types;
}

}  // namespace troupe::internal
