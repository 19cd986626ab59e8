#include <utility>

#include "learning/kernels/activation.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {
namespace {

class relu_layer final : public layer {
 public:
  explicit relu_layer(shape row_shape) : row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override {
    return {.output = row_shape_,
            .works_in_place = true,
            .needs_output = true,
            .is_elementwise = true,
            .is_rectifier = true,
            .range = output_range::not_negative,
            .columns = column_use::each,
            .keeps_zero = true};
  }

  void forward(const layer_pass& pass) override { relu(pass.inputs[0], pass.output); }

  void backward(const layer_pass& pass) override {
    relu_gradient(pass.output, pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  shape row_shape_;
};

std::unique_ptr<layer> make_relu(section& options, std::span<const layer_input> inputs) {
  return std::make_unique<relu_layer>(only_input(options, inputs).row_shape);
}

}  // namespace

layer_type relu_layer_type() {
  return {.name = "relu", .description = "max(x, 0).", .make = make_relu};
}

}  // namespace troupe::internal
