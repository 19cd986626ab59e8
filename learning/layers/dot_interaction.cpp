#include "learning/kernels/dot_interaction.hpp"

#include "learning/layers/layer.hpp"

namespace troupe::internal {
namespace {

/// The dot product of each pair of fields of a [fields, dim] input.
class dot_interaction_layer final : public layer {
 public:
  explicit dot_interaction_layer(field_vectors form) : form_(form) {}

  layer_traits traits() const override {
    return {.output = {static_cast<std::int64_t>(form_.pairs())}};
  }

  void forward(const layer_pass& pass) override {
    dot_all_pairs(form_, pass.inputs[0], pass.output);
  }

  void backward(const layer_pass& pass) override {
    dot_all_pairs_gradient(form_, pass.inputs[0], pass.output_gradient, pass.input_gradients[0]);
  }

 private:
  field_vectors form_;
};

std::unique_ptr<layer> make_dot_interaction(section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  const shape& row = input.row_shape;
  if (row.size() != 2 || row.front() < 2) {
    throw options.refuse(
        "",
        fmt::format("dot_interaction needs rows of shape [fields, dim], with at least 2 fields, "
                    "but '{}' gives {}; let it read an embedding without pooling, or a stack",
                    input.name, format_shape(row)));
  }
  return std::make_unique<dot_interaction_layer>(
      field_vectors{static_cast<std::size_t>(row.front()), static_cast<std::size_t>(row.back())});
}

}  // namespace

layer_type dot_interaction_layer_type() {
  return {.name = "dot_interaction",
          .description = "DLRM's dot product of each pair of fields.",
          .make = make_dot_interaction};
}

}  // namespace troupe::internal
