#include "learning/layers/rbm.hpp"

#include <algorithm>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/curves.hpp"

namespace troupe::internal {
namespace {

namespace rbm_keys {
constexpr integer_option units{"units", "Hidden units.", {1, most_row_values}};
constexpr choice_option hidden{"hidden",
                               "gaussian units are linear, with noise of variance 1.",
                               {"binary", "gaussian"},
                               "binary"};
constexpr auto visible_bias = tensor_option("visible_bias", "The visible units' bias.");
constexpr auto parameters = parameters_option({weight_tensor, bias_tensor, visible_bias});
}  // namespace rbm_keys

/// Gives the hidden units' means. To back-propagation it is a linear layer and perhaps a sigmoid.
class rbm_layer final : public layer {
 public:
  explicit rbm_layer(rbm machine) : machine_(machine) {}

  const rbm& machine() const { return machine_; }

  layer_traits traits() const override {
    const auto hidden = static_cast<std::int64_t>(machine_.hidden);
    const auto visible = static_cast<std::int64_t>(machine_.visible);
    std::vector<layer_parameter> parameters = weight_and_bias({hidden, visible}, false);
    parameters.push_back({"bias", {hidden}});
    parameters.push_back({"visible_bias", {visible}});
    return {.output = {hidden}, .parameters = parameters, .needs_output = !machine_.is_gaussian};
  }

  void forward(const layer_pass& pass) override {
    machine_.hidden_means(pass.values, pass.inputs[0], pass.output);
  }

  void backward(const layer_pass& pass) override {
    std::span<const float> sum_gradient = pass.output_gradient;
    if (!machine_.is_gaussian) {
      const std::span<float> room = sum_gradient_.room_for(sum_gradient.size());
      curve_gradient({activation_curve::form::sigmoid}, pass.output, sum_gradient, room);
      sum_gradient = room;
    }
    const matrix rows = machine_.hidden_rows(sum_gradient);
    multiply(rows.transposed(), machine_.visible_rows(pass.inputs[0]),
             machine_.weight(pass.gradients));
    sum_rows(sum_gradient, machine_.bias(pass.gradients));
    std::ranges::fill(machine_.visible_bias(pass.gradients), 0.0F);
    if (!pass.input_gradients[0].empty())
      multiply(rows, machine_.visible_rows(machine_.weight(pass.values)), pass.input_gradients[0]);
  }

 private:
  rbm machine_;
  buffer<float> sum_gradient_;
};

std::unique_ptr<layer> make_rbm(section& options, std::span<const layer_input> inputs) {
  const std::size_t units = rbm_keys::units.read(options);
  const bool is_gaussian = rbm_keys::hidden.read(options) == "gaussian";
  const layer_input& input = only_input(options, inputs);
  const std::size_t visible = element_count(input.row_shape);
  if (input.row_shape.size() != 1) {
    throw options.refuse("", fmt::format("rbm needs flat rows, such as [{}], but '{}' gives {}; "
                                         "put a flatten layer between them",
                                         visible, input.name, format_shape(input.row_shape)));
  }
  return std::make_unique<rbm_layer>(rbm{visible, units, is_gaussian});
}

}  // namespace

void rbm::hidden_means(std::span<const float> values, std::span<const float> given,
                       std::span<float> out) const {
  multiply(visible_rows(given), visible_rows(weight(values)).transposed(), out);
  add_to_rows(bias(values), out);
  if (!is_gaussian)
    apply_curve({activation_curve::form::sigmoid}, out, out);
}

void rbm::visible_means(std::span<const float> values, std::span<const float> given,
                        std::span<float> out) const {
  multiply(hidden_rows(given), visible_rows(weight(values)), out);
  add_to_rows(visible_bias(values), out);
  apply_curve({activation_curve::form::sigmoid}, out, out);
}

layer_type rbm_layer_type() {
  return {.name = "rbm",
          .description = "A restricted Boltzmann machine, which gives its hidden units' means.",
          .options = {rbm_keys::units, rbm_keys::hidden},
          .make = make_rbm,
          .parameters = &rbm_keys::parameters};
}

std::optional<rbm> rbm_of(const layer& instance) {
  const auto* const found = dynamic_cast<const rbm_layer*>(&instance);
  return found != nullptr ? std::optional{found->machine()} : std::nullopt;
}

}  // namespace troupe::internal
