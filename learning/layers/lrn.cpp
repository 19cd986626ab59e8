#include "learning/kernels/local_response.hpp"
#include "learning/layers/layer.hpp"
#include "learning/layers/reordering.hpp"

namespace troupe::internal {
namespace {

/// Local response normalisation, across channels.
class lrn_layer final : public layer {
 public:
  lrn_layer(const local_response_spec& spec, const shape& row_shape)
      : row_shape_(row_shape), order_(reordering::with_last(row_shape, 0)), kernel_(spec) {}

  layer_traits traits() const override { return {.output = row_shape_}; }

  void forward(const layer_pass& pass) override {
    order_.write(pass.output, [&](std::span<float> out) {
      kernel_.forward(order_.values(pass.inputs[0]), out);
    });
  }

  void backward(const layer_pass& pass) override {
    order_.write(pass.input_gradients[0], [&](std::span<float> out) {
      kernel_.gradient(order_.values(pass.inputs[0]), order_.gradient(pass.output_gradient), out);
    });
  }

 private:
  shape row_shape_;
  reordering order_;
  local_response kernel_;
};

}  // namespace

std::unique_ptr<layer> make_lrn(section& options, std::span<const layer_input> inputs) {
  const shape& row_shape = only_input(options, inputs).row_shape;
  local_response_spec spec;
  spec.channels = row_shape.front();
  spec.size = options.integer("size", {1, most_row_values});
  spec.alpha = static_cast<float>(options.number("alpha", {0, 1e9}, 1e-4));
  spec.beta = static_cast<float>(options.number("beta", {0, 1e9}, 0.75));
  spec.k = static_cast<float>(options.number("k", {1e-30, 1e9}, 1));
  return std::make_unique<lrn_layer>(spec, row_shape);
}

}  // namespace troupe::internal
