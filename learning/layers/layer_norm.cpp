#include "learning/kernels/layer_norm.hpp"

#include <algorithm>
#include <utility>

#include "learning/layers/layer.hpp"
#include "learning/layers/reordering.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

namespace layer_norm_keys {
constexpr integer_option dimension{"", "", {1, most_row_values}};
constexpr list_option normalized_shape{"normalized_shape",
                                       "Those dimensions. By default the whole row.",
                                       dimension,
                                       optional_key,
                                       {.or_single = true}};
constexpr number_option eps{"eps", "Added to the variance.", {1e-30, 1e9}, 1e-5};
constexpr boolean_option elementwise_affine{"elementwise_affine",
                                            "Whether it has a weight and a bias.", true};
constexpr boolean_option bias{"bias", "Whether it has the bias, if it has the weight.", true};
}  // namespace layer_norm_keys

/// Works in PyTorch's order, where the normalised dimensions come last and match the parameters.
class layer_norm_layer final : public layer {
 public:
  layer_norm_layer(const shape& row_shape, std::vector<layer_parameter> parameters,
                   std::size_t length, double epsilon)
      : row_shape_(row_shape),
        parameters_(std::move(parameters)),
        weights_(parameters_.empty() ? 0 : length),
        is_of_whole_row_(length == element_count(row_shape)),
        order_(row_layout(row_shape).pixels, row_layout(row_shape).channels),
        kernel_(length, epsilon) {}

  layer_traits traits() const override {
    return {.output = row_shape_,
            .parameters = parameters_,
            .columns = is_of_whole_row_ ? column_use::normalises_all : column_use::each};
  }

  void forward(const layer_pass& pass) override {
    order_.write(pass.output, [&](std::span<float> out) {
      kernel_.forward(order_.values(pass.inputs[0]), pass.values.first(weights_),
                      pass.values.subspan(weights_), out);
    });
  }

  void backward(const layer_pass& pass) override {
    const std::span<const float> in = order_.values(pass.inputs[0]);
    const std::span<const float> gradient = order_.gradient(pass.output_gradient);
    kernel_.parameter_gradients(in, gradient, pass.gradients.first(weights_),
                                pass.gradients.subspan(weights_));
    if (pass.input_gradients[0].empty())
      return;
    order_.write(pass.input_gradients[0], [&](std::span<float> out) {
      kernel_.input_gradient(in, gradient, pass.values.first(weights_), out);
    });
  }

 private:
  shape row_shape_;
  std::vector<layer_parameter> parameters_;
  std::size_t weights_;
  bool is_of_whole_row_;
  reordering order_;
  run_normaliser kernel_;
};

shape read_normalized_shape(section& options, const layer_input& input) {
  constexpr std::string_view key = layer_norm_keys::normalized_shape;
  const shape& row = input.row_shape;
  shape normalized =
      options.integers(key, options.items(key).size(), layer_norm_keys::dimension.allowed, row);
  if (normalized.empty() || normalized.size() > row.size() ||
      !std::equal(normalized.rbegin(), normalized.rend(), row.rbegin())) {
    throw options.refuse(
        key,
        fmt::format(
            "{} is not the end of the {} that '{}' gives; list one or more of its last dimensions",
            format_shape(normalized), format_shape(row), input.name));
  }
  return normalized;
}

std::unique_ptr<layer> make_layer_norm(section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  const shape normalized = read_normalized_shape(options, input);
  const double epsilon = layer_norm_keys::eps.read(options);
  const bool is_affine = layer_norm_keys::elementwise_affine.read(options);
  const bool has_bias = layer_norm_keys::bias.read(options, is_affine);
  if (has_bias && !is_affine)
    throw options.refuse(layer_norm_keys::bias,
                         "there is none without elementwise_affine; remove one of the two");
  std::vector<layer_parameter> parameters;
  if (is_affine)
    parameters.push_back({.name = "weight", .dimensions = normalized, .initial_centre = 1});
  if (has_bias)
    parameters.push_back({"bias", normalized});
  return std::make_unique<layer_norm_layer>(input.row_shape, std::move(parameters),
                                            element_count(normalized), epsilon);
}

}  // namespace

layer_type layer_norm_layer_type() {
  return {.name = "layer_norm",
          .description = "Normalises each row over its last dimensions.",
          .options = {layer_norm_keys::normalized_shape, layer_norm_keys::eps,
                      layer_norm_keys::elementwise_affine, layer_norm_keys::bias},
          .make = make_layer_norm,
          .parameters = &weight_and_bias_option};
}

}  // namespace troupe::internal
