#include "learning/kernels/batch_norm.hpp"

#include <algorithm>

#include "learning/kernels/elementwise.hpp"
#include "learning/layers/layer.hpp"
#include "learning/layers/reordering.hpp"

namespace troupe::internal {
namespace {

namespace batch_norm_keys {
constexpr number_option eps{"eps", "Added to the variance.", {1e-30, 1e9}, 1e-5};
constexpr number_option momentum{
    "momentum", "The batch's share in the running statistics.", {0, 1}, 0.1};
constexpr boolean_option affine{"affine", "Whether it has a weight and a bias.", true};
constexpr auto running_mean =
    tensor_option("running_mean", "The running mean. It takes only frozen.");
constexpr auto running_var =
    tensor_option("running_var", "The running variance. It takes only frozen.");
constexpr auto parameters =
    parameters_option({weight_tensor, bias_tensor, running_mean, running_var});
}  // namespace batch_norm_keys

/// Its parameters are `weight` and `bias` if it is affine, and then the two running statistics.
class batch_norm_layer final : public layer {
 public:
  batch_norm_layer(const shape& row_shape, double epsilon, float momentum, bool is_affine)
      : row_shape_(row_shape),
        channels_(row_shape.front()),
        weights_(is_affine ? channels_ : 0),
        momentum_(momentum),
        order_(reordering::with_last(row_shape, 0)),
        kernel_(channels_, element_count(row_shape), epsilon) {}

  layer_traits traits() const override {
    const shape each{row_shape_.front()};
    std::vector<layer_parameter> parameters;
    if (weights_ > 0)
      parameters = {{.name = "weight", .dimensions = each, .initial_centre = 1}, {"bias", each}};
    parameters.push_back({.name = "running_mean", .dimensions = each, .averaging = momentum_});
    parameters.push_back(
        {.name = "running_var", .dimensions = each, .initial_centre = 1, .averaging = momentum_});
    return {.output = row_shape_,
            .parameters = parameters,
            .forward_sums = kernel_.value_sum_count(),
            .backward_sums = kernel_.gradient_sum_count(),
            .columns = column_use::normalises_each};
  }

  void sum_forward(const layer_pass& pass, std::span<double> out) override {
    kernel_.sum_values(input(pass), out);
  }

  void forward(const layer_pass& pass) override {
    const std::span<const float> running = pass.values.last(2 * channels_);
    kernel_.prepare(pass.training ? pass.forward_sums : std::span<const double>(),
                    running.first(channels_), running.last(channels_), pass.values.first(weights_));
    order_.write(pass.output, [&](std::span<float> out) {
      kernel_.forward(input(pass).values, pass.values.subspan(weights_, weights_), out);
    });
  }

  void sum_backward(const layer_pass& pass, std::span<double> out) override {
    kernel_.sum_gradients(input(pass).values, order_.gradient(pass.output_gradient), out);
  }

  void backward(const layer_pass& pass) override {
    // Every Worker has the whole batch's figures, so just one may hand them in.
    if (pass.first_row == 0) {
      for (std::size_t index = 0; index < 2 * weights_; ++index)
        pass.gradients[index] = static_cast<float>(pass.backward_sums[index]);
      copy(kernel_.statistics(), pass.gradients.last(2 * channels_));
    } else {
      std::fill(pass.gradients.begin(), pass.gradients.end(), 0.0F);
    }
    if (pass.input_gradients[0].empty())
      return;
    order_.write(pass.input_gradients[0], [&](std::span<float> out) {
      kernel_.input_gradient(input(pass), order_.gradient(pass.output_gradient), pass.backward_sums,
                             out);
    });
  }

 private:
  channel_rows input(const layer_pass& pass) {
    return {order_.values(pass.inputs[0]), pass.row_weights};
  }

  shape row_shape_;
  std::size_t channels_;
  std::size_t weights_;
  float momentum_;
  reordering order_;
  channel_normaliser kernel_;
};

std::unique_ptr<layer> make_batch_norm(section& options, std::span<const layer_input> inputs) {
  const double epsilon = batch_norm_keys::eps.read(options);
  const auto momentum = static_cast<float>(batch_norm_keys::momentum.read(options));
  const bool is_affine = batch_norm_keys::affine.read(options);
  return std::make_unique<batch_norm_layer>(only_input(options, inputs).row_shape, epsilon,
                                            momentum, is_affine);
}

}  // namespace

layer_type batch_norm_layer_type() {
  return {.name = "batch_norm",
          .description = "Normalises each channel over the worker group's whole batch.",
          .options = {batch_norm_keys::eps, batch_norm_keys::momentum, batch_norm_keys::affine},
          .make = make_batch_norm,
          .parameters = &batch_norm_keys::parameters};
}

}  // namespace troupe::internal
