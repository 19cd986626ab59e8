#include <array>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

// Each is defined in the file of its name, or in curves.cpp.
layer_maker make_add, make_avg_pool, make_batch_norm, make_concat, make_conv2d, make_dropout,
    make_embedding, make_flatten, make_fm, make_gelu, make_layer_norm, make_linear, make_lrn,
    make_max_pool, make_relu, make_scaled_tanh, make_sigmoid, make_softmax, make_sparse_linear,
    make_tanh;

std::span<const layer_type> built_in_layers() {
  static const std::array types{
      layer_type{"add", make_add},                            //
      layer_type{"avg_pool", make_avg_pool},                  //
      layer_type{"batch_norm", make_batch_norm},              //
      layer_type{"concat", make_concat},                      //
      layer_type{"conv2d", make_conv2d},                      //
      layer_type{"dropout", make_dropout},                    //
      layer_type{"embedding", make_embedding, true},          //
      layer_type{"flatten", make_flatten},                    //
      layer_type{"fm", make_fm, true},                        //
      layer_type{"gelu", make_gelu},                          //
      layer_type{"layer_norm", make_layer_norm},              //
      layer_type{"linear", make_linear},                      //
      layer_type{"lrn", make_lrn},                            //
      layer_type{"max_pool", make_max_pool},                  //
      layer_type{"relu", make_relu},                          //
      layer_type{"scaled_tanh", make_scaled_tanh},            //
      layer_type{"sigmoid", make_sigmoid},                    //
      layer_type{"softmax", make_softmax},                    //
      layer_type{"sparse_linear", make_sparse_linear, true},  //
      layer_type{"tanh", make_tanh},                          //
  };
  return types;
}

}  // namespace troupe::internal
