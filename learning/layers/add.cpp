#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/layers/input_checks.hpp"

namespace troupe::internal {
namespace {

/// Adds its inputs element by element, from first to last.
class add_layer final : public layer {
 public:
  explicit add_layer(shape row_shape) : row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override {
    return {.output = row_shape_, .is_elementwise = true, .columns = column_use::adds};
  }

  void forward(const layer_pass& pass) override {
    copy(pass.inputs[0], pass.output);
    for (std::size_t input = 1; input < pass.inputs.size(); ++input)
      add(pass.output, pass.inputs[input], pass.output);
  }

  void backward(const layer_pass& pass) override {
    for (const std::span<float> gradient : pass.input_gradients) {
      if (!gradient.empty())
        copy(pass.output_gradient, gradient);
    }
  }

 private:
  shape row_shape_;
};

std::unique_ptr<layer> make_add(section& options, std::span<const layer_input> inputs) {
  return std::make_unique<add_layer>(
      common_shape(options, "add", inputs, "make them equal, or use concat"));
}

}  // namespace

layer_type add_layer_type() {
  return {.name = "add", .description = "Adds inputs of one shape.", .make = make_add};
}

}  // namespace troupe::internal
