#include "learning/kernels/dropout.hpp"

#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {
namespace {

namespace dropout_keys {
constexpr number_option p{"p", "The probability of 0.", {0, 1}, 0.5};
}  // namespace dropout_keys

/// Keeps no mask, since drawing it again is as quick as reading it.
class dropout_layer final : public layer {
 public:
  dropout_layer(double probability, shape row_shape)
      : probability_(probability), row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override {
    return {.output = row_shape_, .columns = column_use::each, .keeps_zero = true};
  }

  void forward(const layer_pass& pass) override { drop(pass, pass.inputs[0], pass.output); }

  void backward(const layer_pass& pass) override {
    drop(pass, pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  void drop(const layer_pass& pass, std::span<const float> in, std::span<float> out) const {
    if (pass.training)
      apply_dropout({probability_, pass.random, pass.first_row, element_count(row_shape_)}, in,
                    out);
    else
      copy(in, out);
  }

  double probability_;
  shape row_shape_;
};

std::unique_ptr<layer> make_dropout(section& options, std::span<const layer_input> inputs) {
  const double probability = dropout_keys::p.read(options);
  return std::make_unique<dropout_layer>(probability, only_input(options, inputs).row_shape);
}

}  // namespace

layer_type dropout_layer_type() {
  return {.name = "dropout",
          .description = "In training, 0 with probability p, and otherwise x / (1 - p).",
          .options = {dropout_keys::p},
          .make = make_dropout};
}

}  // namespace troupe::internal
