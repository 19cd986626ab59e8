#include "learning/kernels/average_pooling.hpp"
#include "learning/layers/window_options.hpp"

namespace troupe::internal {
namespace {

class avg_pool_layer final : public layer {
 public:
  explicit avg_pool_layer(const average_pooling& pooling) : pooling_(pooling) {}

  layer_traits traits() const override {
    return {.output = output_shape(pooling_.window, pooling_.window.channels)};
  }

  void forward(const layer_pass& pass) override {
    average_pool(pooling_, pass.inputs[0], pass.output);
  }

  void backward(const layer_pass& pass) override {
    average_pool_gradient(pooling_, pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  average_pooling pooling_;
};

}  // namespace

std::unique_ptr<layer> make_avg_pool(section& options, std::span<const layer_input> inputs) {
  average_pooling pooling{read_pooling_window(options, only_input(options, inputs))};
  pooling.counts_padding = options.boolean("count_include_pad", true);
  if (options.has("divisor_override"))
    pooling.divisor = options.integer("divisor_override", {1, most_row_values});
  return std::make_unique<avg_pool_layer>(pooling);
}

}  // namespace troupe::internal
