#include <utility>

#include "learning/kernels/element_products.hpp"
#include "learning/layers/input_checks.hpp"

namespace troupe::internal {
namespace {

/// Multiplies its two inputs element by element.
class multiply_layer final : public layer {
 public:
  explicit multiply_layer(shape row_shape) : row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override { return {.output = row_shape_, .is_elementwise = true}; }

  void forward(const layer_pass& pass) override {
    multiply_elements(pass.inputs[0], pass.inputs[1], pass.output);
  }

  void backward(const layer_pass& pass) override {
    multiply_elements(pass.output_gradient, pass.inputs[1], pass.input_gradients[0]);
    multiply_elements(pass.output_gradient, pass.inputs[0], pass.input_gradients[1]);
  }

 private:
  shape row_shape_;
};

std::unique_ptr<layer> make_multiply(section& options, std::span<const layer_input> inputs) {
  if (inputs.size() != 2)
    throw options.refuse("inputs", fmt::format("multiply takes 2 inputs, not {}", inputs.size()));
  return std::make_unique<multiply_layer>(common_shape(options, "multiply", inputs));
}

}  // namespace

layer_type multiply_layer_type() {
  return {.name = "multiply",
          .description = "Multiplies two inputs of one shape, element by element.",
          .make = make_multiply};
}

}  // namespace troupe::internal
