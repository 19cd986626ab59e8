#include <cstddef>

#include "learning/kernels/unit_length.hpp"
#include "learning/layers/input_checks.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {
namespace {

namespace normalize_keys {
constexpr number_option eps{"eps", "The least norm that a row is divided by.", {1e-30, 1}, 1e-12};
}  // namespace normalize_keys

/// output = input / max(|input|, eps).
class normalize_layer final : public layer {
 public:
  normalize_layer(std::size_t features, double least_norm)
      : features_(features), least_norm_(least_norm) {}

  layer_traits traits() const override {
    return {.output = {static_cast<std::int64_t>(features_)}, .range = output_range::bounded};
  }

  void forward(const layer_pass& pass) override {
    scale_to_unit_length(pass.inputs[0], features_, least_norm_, pass.output);
  }

  void backward(const layer_pass& pass) override {
    unit_length_gradient(pass.inputs[0], pass.output_gradient, features_, least_norm_,
                         pass.input_gradients[0]);
  }

 private:
  std::size_t features_;
  double least_norm_;
};

std::unique_ptr<layer> make_normalize(section& options, std::span<const layer_input> inputs) {
  const double least_norm = normalize_keys::eps.read(options);
  return std::make_unique<normalize_layer>(
      flat_width(options, "normalize", only_input(options, inputs)), least_norm);
}

}  // namespace

layer_type normalize_layer_type() {
  return {.name = "normalize",
          .description = "Scales each flat row to a length of 1.",
          .options = {normalize_keys::eps},
          .make = make_normalize};
}

}  // namespace troupe::internal
