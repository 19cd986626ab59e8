#include "learning/kernels/convolution.hpp"
#include "learning/layers/window_options.hpp"

namespace troupe::internal {
namespace {

namespace conv2d_keys {
constexpr integer_option channels{"channels", "The output's channels.", {1, most_row_values}};
}  // namespace conv2d_keys

class conv2d_layer final : public layer {
 public:
  explicit conv2d_layer(const convolution_spec& spec)
      : spec_(spec), kernel_(make_convolution(spec)) {}

  layer_traits traits() const override {
    const sliding_window& window = spec_.window;
    const shape weight{static_cast<std::int64_t>(spec_.output_channels),
                       static_cast<std::int64_t>(window.channels),
                       static_cast<std::int64_t>(window.height.kernel),
                       static_cast<std::int64_t>(window.width.kernel)};
    return {output_shape(window, spec_.output_channels), weight_and_bias(weight, spec_.has_bias)};
  }

  void forward(const layer_pass& pass) override {
    const std::size_t weights = weight_count(pass);
    kernel_->multiply_in(pass.factors);
    kernel_->forward(pass.inputs[0], pass.values.first(weights), pass.values.subspan(weights),
                     pass.output);
  }

  void backward(const layer_pass& pass) override {
    const std::size_t weights = weight_count(pass);
    kernel_->parameter_gradients(pass.inputs[0], pass.output_gradient,
                                 pass.gradients.first(weights), pass.gradients.subspan(weights));
    if (!pass.input_gradients[0].empty()) {
      kernel_->input_gradient(pass.output_gradient, pass.values.first(weights),
                              pass.input_gradients[0]);
    }
  }

 private:
  std::size_t weight_count(const layer_pass& pass) const {
    return pass.values.size() - (spec_.has_bias ? spec_.output_channels : 0);
  }

  convolution_spec spec_;
  std::unique_ptr<convolution> kernel_;
};

std::unique_ptr<layer> make_conv2d(section& options, std::span<const layer_input> inputs) {
  convolution_spec spec;
  spec.output_channels = conv2d_keys::channels.read(options);
  spec.has_bias = has_bias_option.read(options);
  spec.window = read_convolution_window(options, only_input(options, inputs));
  return std::make_unique<conv2d_layer>(spec);
}

}  // namespace

layer_type conv2d_layer_type() {
  return {.name = "conv2d",
          .description = "A convolution of [channels, height, width].",
          .options = {conv2d_keys::channels, convolution_window_keys, has_bias_option},
          .make = make_conv2d,
          .parameters = &weight_and_bias_option,
          .features = &conv2d_keys::channels};
}

}  // namespace troupe::internal
