#include "learning/kernels/matrix.hpp"
#include "learning/layers/layer.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

/// Lays each row out channel by channel, so that the next layer's weights are PyTorch's.
class flatten_layer final : public layer {
 public:
  explicit flatten_layer(const shape& row_shape) : row_(row_shape) {}

  layer_traits traits() const override {
    return {.output = {static_cast<std::int64_t>(row_.channels * row_.pixels)},
            .columns = column_use::arranges};
  }

  void forward(const layer_pass& pass) override {
    transpose_each(pass.inputs[0], row_.pixels, row_.channels, pass.output);
  }

  void backward(const layer_pass& pass) override {
    transpose_each(pass.output_gradient, row_.channels, row_.pixels, pass.input_gradients[0]);
  }

 private:
  row_layout row_;
};

std::unique_ptr<layer> make_flatten(section& options, std::span<const layer_input> inputs) {
  return std::make_unique<flatten_layer>(only_input(options, inputs).row_shape);
}

}  // namespace

layer_type flatten_layer_type() {
  return {.name = "flatten",
          .description = "Flattens a row, channel by channel.",
          .make = make_flatten};
}

}  // namespace troupe::internal
