#include "learning/kernels/curves.hpp"

#include <utility>

#include "learning/layers/layer.hpp"

namespace troupe::internal {
namespace {

namespace curve_keys {
constexpr number_option scale{"scale", "Multiplies the result.", {1e-9, 1e9}, 1.7159};
constexpr number_option slope{"slope", "Multiplies the input.", {1e-9, 1e9}, 2.0 / 3};
constexpr choice_option approximate{
    "approximate", "Whether to approximate it by tanh.", {"none", "tanh"}, "none"};
}  // namespace curve_keys

class curve_layer final : public layer {
 public:
  curve_layer(const activation_curve& function, output_range range, shape row_shape)
      : function_(function), range_(range), row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override {
    const bool from_output = function_.has_gradient_from_output();
    return {.output = row_shape_,
            .works_in_place = from_output,
            .needs_output = from_output,
            .is_elementwise = true,
            .range = range_,
            .columns = column_use::each,
            .keeps_zero = function_.kind != activation_curve::form::sigmoid};
  }

  void forward(const layer_pass& pass) override {
    apply_curve(function_, pass.inputs[0], pass.output);
  }

  void backward(const layer_pass& pass) override {
    curve_gradient(function_, function_.has_gradient_from_output() ? pass.output : pass.inputs[0],
                   pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  activation_curve function_;
  output_range range_;
  shape row_shape_;
};

std::unique_ptr<layer> make_curve(const activation_curve& function, output_range range,
                                  const section& options, std::span<const layer_input> inputs) {
  return std::make_unique<curve_layer>(function, range, only_input(options, inputs).row_shape);
}

std::unique_ptr<layer> make_sigmoid(section& options, std::span<const layer_input> inputs) {
  return make_curve({activation_curve::form::sigmoid}, output_range::bounded, options, inputs);
}

std::unique_ptr<layer> make_tanh(section& options, std::span<const layer_input> inputs) {
  return make_curve({activation_curve::form::tanh}, output_range::bounded, options, inputs);
}

std::unique_ptr<layer> make_scaled_tanh(section& options, std::span<const layer_input> inputs) {
  const auto scale = static_cast<float>(curve_keys::scale.read(options));
  const auto slope = static_cast<float>(curve_keys::slope.read(options));
  // A wide one is a usual way to cap logits.
  const output_range range = scale < 4 ? output_range::bounded : output_range::any;
  return make_curve({activation_curve::form::tanh, scale, slope}, range, options, inputs);
}

std::unique_ptr<layer> make_gelu(section& options, std::span<const layer_input> inputs) {
  const bool by_tanh = curve_keys::approximate.read(options) == "tanh";
  return make_curve({by_tanh ? activation_curve::form::gelu_by_tanh : activation_curve::form::gelu},
                    output_range::any, options, inputs);
}

}  // namespace

layer_type sigmoid_layer_type() {
  return {.name = "sigmoid", .description = "1 / (1 + exp(-x)).", .make = make_sigmoid};
}

layer_type tanh_layer_type() {
  return {.name = "tanh", .description = "tanh(x).", .make = make_tanh};
}

layer_type scaled_tanh_layer_type() {
  return {.name = "scaled_tanh",
          .description = "scale * tanh(slope * x).",
          .options = {curve_keys::scale, curve_keys::slope},
          .make = make_scaled_tanh};
}

layer_type gelu_layer_type() {
  return {.name = "gelu",
          .description = "x times the normal distribution function of x.",
          .options = {curve_keys::approximate},
          .make = make_gelu};
}

}  // namespace troupe::internal
