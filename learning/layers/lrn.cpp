#include "learning/kernels/local_response.hpp"
#include "learning/layers/layer.hpp"
#include "learning/layers/reordering.hpp"

namespace troupe::internal {
namespace {

namespace lrn_keys {
constexpr integer_option size{
    "size", "How many neighbouring channels count.", {1, most_row_values}};
constexpr number_option alpha{"alpha", "Multiplies the mean square.", {0, 1e9}, 1e-4};
constexpr number_option beta{"beta", "The exponent.", {0, 1e9}, 0.75};
constexpr number_option k{"k", "Added to the scaled mean square.", {1e-30, 1e9}, 1};
}  // namespace lrn_keys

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

std::unique_ptr<layer> make_lrn(section& options, std::span<const layer_input> inputs) {
  const shape& row_shape = only_input(options, inputs).row_shape;
  local_response_spec spec;
  spec.channels = row_shape.front();
  spec.size = lrn_keys::size.read(options);
  spec.alpha = static_cast<float>(lrn_keys::alpha.read(options));
  spec.beta = static_cast<float>(lrn_keys::beta.read(options));
  spec.k = static_cast<float>(lrn_keys::k.read(options));
  return std::make_unique<lrn_layer>(spec, row_shape);
}

}  // namespace

layer_type lrn_layer_type() {
  return {.name = "lrn",
          .description = "x / (k + alpha * the mean square of neighbouring channels) ^ beta.",
          .options = {lrn_keys::size, lrn_keys::alpha, lrn_keys::beta, lrn_keys::k},
          .make = make_lrn};
}

}  // namespace troupe::internal
