#include "learning/kernels/buffer.hpp"
#include "learning/kernels/pooling.hpp"
#include "learning/layers/window_options.hpp"

namespace troupe::internal {
namespace {

class max_pool_layer final : public layer {
 public:
  explicit max_pool_layer(const sliding_window& window) : window_(window) {}

  layer_traits traits() const override {
    return {.output = output_shape(window_, window_.channels), .can_rectify = true};
  }

  void forward(const layer_pass& pass) override {
    max_pool(window_, pass.inputs[0], pass.output, winners_.room_for(pass.output.size()),
             pass.rectifies);
  }

  void backward(const layer_pass& pass) override {
    max_pool_gradient(window_, winners_.room_for(pass.output.size()), pass.output_gradient,
                      pass.input_gradients[0]);
  }

 private:
  sliding_window window_;
  buffer<std::uint32_t> winners_;
};

std::unique_ptr<layer> make_max_pool(section& options, std::span<const layer_input> inputs) {
  return std::make_unique<max_pool_layer>(
      read_pooling_window(options, only_input(options, inputs)));
}

}  // namespace

layer_type max_pool_layer_type() {
  return {.name = "max_pool",
          .description = "The greatest value of each window.",
          .options = {pooling_window_keys},
          .make = make_max_pool};
}

}  // namespace troupe::internal
