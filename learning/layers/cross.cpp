#include "learning/kernels/buffer.hpp"
#include "learning/kernels/element_products.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/input_checks.hpp"

namespace troupe::internal {
namespace {

/// output = first × (last × weightᵀ + bias) + last, of its first and last input, which may be one.
class cross_layer final : public layer {
 public:
  explicit cross_layer(std::size_t width) : width_(width) {}

  layer_traits traits() const override {
    const auto width = static_cast<std::int64_t>(width_);
    return {.output = {width}, .parameters = weight_and_bias({width, width}, true)};
  }

  void forward(const layer_pass& pass) override {
    const std::span<float> factors = factors_.room_for(pass.output.size());
    multiply(last(pass), weight(pass).transposed(), factors,
             {.bias = pass.values.last(width_), .factors = pass.factors});
    multiply_and_add(pass.inputs.front(), factors, pass.inputs.back(), pass.output);
  }

  void backward(const layer_pass& pass) override {
    const std::span<const float> upstream = pass.output_gradient;
    const std::span<float> of_factors = factor_gradients_.room_for(upstream.size());
    multiply_elements(upstream, pass.inputs.front(), of_factors);
    const matrix factor_gradients{of_factors.data(), pass.rows, width_};
    multiply(factor_gradients.transposed(), last(pass), pass.gradients.first(width_ * width_),
             {.factors = pass.factors});
    sum_rows(of_factors, pass.gradients.last(width_));

    const std::span<const float> factors = factors_.room_for(upstream.size());
    const std::span<float> of_last = pass.input_gradients.back();
    if (!of_last.empty()) {
      multiply(factor_gradients, weight(pass), of_last, {.factors = pass.factors});
      add(of_last, upstream, of_last);
    }
    if (pass.inputs.size() == 1)
      multiply_and_add(upstream, factors, of_last, of_last);
    else
      multiply_elements(upstream, factors, pass.input_gradients.front());
  }

 private:
  matrix last(const layer_pass& pass) const {
    return {pass.inputs.back().data(), pass.rows, width_};
  }
  matrix weight(const layer_pass& pass) const { return {pass.values.data(), width_, width_}; }

  std::size_t width_;
  buffer<float> factors_;
  buffer<float> factor_gradients_;
};

std::unique_ptr<layer> make_cross(section& options, std::span<const layer_input> inputs) {
  if (inputs.size() > 2) {
    throw options.refuse(
        "inputs",
        fmt::format("cross takes the features, and perhaps the cross layer before it, but "
                    "not {} inputs",
                    inputs.size()));
  }
  common_shape(options, "cross", inputs);
  return std::make_unique<cross_layer>(flat_width(options, "cross", inputs.front()));
}

}  // namespace

layer_type cross_layer_type() {
  return {.name = "cross",
          .description =
              "DCN-V2's x0 * (x times the transposed weight, plus the bias) + x, of the inputs x0 "
              "and x. One input is both.",
          .make = make_cross,
          .parameters = &weight_and_bias_option};
}

}  // namespace troupe::internal
