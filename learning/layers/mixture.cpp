#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/row_scaling.hpp"
#include "learning/layers/input_checks.hpp"

namespace troupe::internal {
namespace {

/// The sum of its later inputs, the experts, each times its share. The first input has the shares.
class mixture_layer final : public layer {
 public:
  mixture_layer(std::size_t experts, shape row_shape)
      : experts_(experts), row_shape_(std::move(row_shape)), width_(element_count(row_shape_)) {}

  layer_traits traits() const override { return {.output = row_shape_}; }

  void forward(const layer_pass& pass) override {
    set_zero(pass.output);
    for (std::size_t expert = 0; expert < experts_; ++expert)
      add_scaled_rows(shares_of(pass, expert), pass.inputs[expert + 1], width_, pass.output);
  }

  void backward(const layer_pass& pass) override {
    const std::span<float> of_shares = pass.input_gradients.front();
    for (std::size_t expert = 0; expert < experts_; ++expert) {
      if (!of_shares.empty()) {
        dot_rows(pass.output_gradient, pass.inputs[expert + 1], width_,
                 {&of_shares[expert], experts_});
      }
      if (const std::span<float> own = pass.input_gradients[expert + 1]; !own.empty()) {
        set_zero(own);
        add_scaled_rows(shares_of(pass, expert), pass.output_gradient, width_, own);
      }
    }
  }

 private:
  one_per_row<const float> shares_of(const layer_pass& pass, std::size_t expert) const {
    return {&pass.inputs.front()[expert], experts_};
  }

  std::size_t experts_;
  shape row_shape_;
  std::size_t width_;
};

std::unique_ptr<layer> make_mixture(section& options, std::span<const layer_input> inputs) {
  const layer_input& gate = inputs.front();
  const std::span<const layer_input> experts = inputs.subspan(1);
  if (experts.empty())
    throw options.refuse("inputs", "mixture takes a gate and then its experts; add the experts");
  if (gate.row_shape != shape{std::ssize(experts)}) {
    throw options.refuse(
        "inputs", fmt::format("mixture needs its first input to give a share for each of the "
                              "others, [{}], but '{}' gives {}",
                              experts.size(), gate.name, format_shape(gate.row_shape)));
  }
  return std::make_unique<mixture_layer>(experts.size(), common_shape(options, "mixture", experts));
}

}  // namespace

layer_type mixture_layer_type() {
  return {.name = "mixture",
          .description =
              "The sum of its later inputs, the experts, weighted by its first, the gate's shares.",
          .make = make_mixture};
}

}  // namespace troupe::internal
