#include <array>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

// Each is defined in the file of its name.
layer_maker make_add, make_concat, make_conv2d, make_embedding, make_flatten, make_fm, make_linear,
    make_max_pool, make_relu, make_sparse_linear;

std::span<const layer_type> built_in_layers() {
  static const std::array types{
      layer_type{"add", make_add},                            //
      layer_type{"concat", make_concat},                      //
      layer_type{"conv2d", make_conv2d},                      //
      layer_type{"embedding", make_embedding, true},          //
      layer_type{"flatten", make_flatten},                    //
      layer_type{"fm", make_fm, true},                        //
      layer_type{"linear", make_linear},                      //
      layer_type{"max_pool", make_max_pool},                  //
      layer_type{"relu", make_relu},                          //
      layer_type{"sparse_linear", make_sparse_linear, true},  //
  };
  return types;
}

}  // namespace troupe::internal
