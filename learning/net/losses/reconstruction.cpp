#include "learning/kernels/elementwise.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

/// The squared error, summed over a row, with which the last layer gives its own input back. It
/// takes that layer's parameters, so `gibbs_chain` computes it, and this only names it.
class reconstruction final : public loss_function {
 public:
  explicit reconstruction(std::size_t width)
      : loss_function({.form = loss_form::sum_of_squares, .width = width, .has_labels = false}) {}

  bool is_reconstruction() const override { return true; }

  double score(const loss_pass& /*pass*/) const override {
    throw bad_input("model.loss: reconstruction needs an rbm as the last layer");
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    copy(output, out);
  }
};

std::unique_ptr<loss_function> make_reconstruction(section& /*model*/, const layer_input& output,
                                                   std::span<const source> /*sources*/) {
  return std::make_unique<reconstruction>(element_count(output.row_shape));
}

}  // namespace

loss_type reconstruction_loss() {
  return {.name = "reconstruction",
          .description = "The last layer is an rbm, trained by contrastive divergence.",
          .labels = [](section& /*model*/) { return label_kind::none; },
          .make = make_reconstruction};
}

}  // namespace troupe::internal
