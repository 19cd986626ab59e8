#include "learning/kernels/softmax.hpp"

#include "learning/layers/layer.hpp"
#include "learning/layers/reordering.hpp"

namespace troupe::internal {
namespace {

namespace softmax_keys {
constexpr integer_option dim{
    "dim", "1 is the features or channels, and -1 the last dimension.", {}, 1};
}  // namespace softmax_keys

class softmax_layer final : public layer {
 public:
  softmax_layer(const shape& row_shape, std::size_t axis)
      : row_shape_(row_shape),
        length_(row_shape[axis]),
        order_(reordering::with_last(row_shape, axis)) {}

  layer_traits traits() const override {
    return {.output = row_shape_, .needs_output = true, .range = output_range::bounded};
  }

  void forward(const layer_pass& pass) override {
    order_.write(pass.output, [&](std::span<float> out) {
      softmax_each(order_.values(pass.inputs[0]), length_, out);
    });
  }

  void backward(const layer_pass& pass) override {
    order_.write(pass.input_gradients[0], [&](std::span<float> out) {
      softmax_gradient(order_.values(pass.output), order_.gradient(pass.output_gradient), length_,
                       out);
    });
  }

 private:
  shape row_shape_;
  std::size_t length_;
  reordering order_;
};

std::unique_ptr<layer> make_softmax(section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  const std::int64_t rank = std::ssize(input.row_shape);
  const std::int64_t dim = softmax_keys::dim.read(options);
  if (dim == 0 || dim > rank || dim < -rank) {
    throw options.refuse(
        softmax_keys::dim,
        fmt::format("'{}' gives rows of shape {}, and dimension 0 is the batch; give 1 to "
                    "{}, or count back from -1",
                    input.name, format_shape(input.row_shape), rank));
  }
  return std::make_unique<softmax_layer>(input.row_shape, dim > 0 ? dim - 1 : rank + dim);
}

}  // namespace

layer_type softmax_layer_type() {
  return {.name = "softmax",
          .description =
              "Probabilities along one dimension. Losses take logits, so put none before them.",
          .options = {softmax_keys::dim},
          .make = make_softmax};
}

}  // namespace troupe::internal
