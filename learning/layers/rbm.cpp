#include "learning/layers/rbm.hpp"

#include <algorithm>
#include <array>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/curves.hpp"

namespace troupe::internal {
namespace {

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
    std::span<const float> slopes = pass.output_gradient;
    if (!machine_.is_gaussian) {
      const std::span<float> room = slopes_.room_for(slopes.size());
      curve_gradient({activation_curve::form::sigmoid}, pass.output, slopes, room);
      slopes = room;
    }
    const matrix rows = machine_.hidden_rows(slopes);
    multiply(rows.transposed(), machine_.visible_rows(pass.inputs[0]),
             machine_.weight(pass.gradients));
    sum_rows(slopes, machine_.bias(pass.gradients));
    std::ranges::fill(machine_.visible_bias(pass.gradients), 0.0F);
    if (!pass.input_gradients[0].empty())
      multiply(rows, machine_.visible_rows(machine_.weight(pass.values)), pass.input_gradients[0]);
  }

 private:
  rbm machine_;
  buffer<float> slopes_;
};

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

std::unique_ptr<layer> make_rbm(section& options, std::span<const layer_input> inputs) {
  static constexpr std::array<std::string_view, 2> kinds{"binary", "gaussian"};
  const std::size_t units = options.integer("units", {1, most_row_values});
  const bool is_gaussian = options.choice("hidden", kinds, "binary") == "gaussian";
  const layer_input& input = only_input(options, inputs);
  const std::size_t visible = element_count(input.row_shape);
  if (input.row_shape.size() != 1) {
    throw options.refuse("", fmt::format("rbm needs flat rows, such as [{}], but '{}' gives {}; "
                                         "put a flatten layer between them",
                                         visible, input.name, format_shape(input.row_shape)));
  }
  return std::make_unique<rbm_layer>(rbm{visible, units, is_gaussian});
}

std::optional<rbm> rbm_of(const layer& instance) {
  const auto* const found = dynamic_cast<const rbm_layer*>(&instance);
  return found != nullptr ? std::optional{found->machine()} : std::nullopt;
}

}  // namespace troupe::internal
