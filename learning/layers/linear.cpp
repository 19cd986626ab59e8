#include "learning/kernels/linear_products.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/input_checks.hpp"

namespace troupe::internal {
namespace {

namespace linear_keys {
constexpr integer_option units{"units", "The outputs of a row.", {1, most_row_values}};
}  // namespace linear_keys

/// output = input × weightᵀ + bias.
class linear_layer final : public layer {
 public:
  linear_layer(std::size_t features, std::size_t units, bool has_bias)
      : features_(features), units_(units), has_bias_(has_bias) {}

  layer_traits traits() const override {
    const auto units = static_cast<std::int64_t>(units_);
    return {.output = {units},
            .parameters = weight_and_bias({units, static_cast<std::int64_t>(features_)}, has_bias_),
            .columns = column_use::weighs,
            .has_factors = true};
  }

  void forward(const layer_pass& pass) override {
    if (!pass.weight_runs.empty()) {
      linear_output({units_, features_}, pass.inputs[0], pass.weight_runs, pass.values,
                    pass.output);
      return;
    }
    multiply(input(pass), weight(pass).transposed(), pass.output,
             {.bias = pass.values.last(has_bias_ ? units_ : 0), .factors = pass.factors});
  }

  void backward(const layer_pass& pass) override {
    if (!pass.weight_runs.empty()) {
      write_factors({units_, features_}, pass.output_gradient, pass.inputs[0], pass.gradients);
      if (!pass.input_gradients[0].empty())
        linear_input_gradient({units_, features_}, pass.output_gradient, pass.weight_runs,
                              pass.input_gradients[0]);
      return;
    }
    const matrix output_gradient{pass.output_gradient.data(), pass.rows, units_};
    multiply(output_gradient.transposed(), input(pass), pass.gradients.first(units_ * features_),
             {.factors = pass.factors});
    if (has_bias_)
      sum_rows(pass.output_gradient, pass.gradients.last(units_));
    if (!pass.input_gradients[0].empty())
      multiply(output_gradient, weight(pass), pass.input_gradients[0], {.factors = pass.factors});
  }

 private:
  matrix input(const layer_pass& pass) const {
    return {pass.inputs[0].data(), pass.rows, features_};
  }
  matrix weight(const layer_pass& pass) const { return {pass.values.data(), units_, features_}; }

  std::size_t features_;
  std::size_t units_;
  bool has_bias_;
};

std::unique_ptr<layer> make_linear(section& options, std::span<const layer_input> inputs) {
  const std::int64_t units = linear_keys::units.read(options);
  const bool has_bias = has_bias_option.read(options);
  const std::size_t features = flat_width(options, "linear", only_input(options, inputs));
  return std::make_unique<linear_layer>(features, units, has_bias);
}

}  // namespace

layer_type linear_layer_type() {
  return {.name = "linear",
          .description = "x times the transposed weight, plus the bias, on flat rows.",
          .options = {linear_keys::units, has_bias_option},
          .make = make_linear,
          .parameters = &weight_and_bias_option,
          .features = &linear_keys::units};
}

}  // namespace troupe::internal
