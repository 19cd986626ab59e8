#include "learning/kernels/elementwise.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

/// The squared error, summed over a row, with which the last layer gives its own input back. It
/// takes that layer's parameters, so `gibbs_chain` computes it, and this only names it.
class reconstruction final : public loss_function {
 public:
  std::int64_t classes() const override { return 0; }
  bool reads_labels() const override { return false; }
  bool is_reconstruction() const override { return true; }

  loss_totals score(std::span<const float> /*output*/, const batch& /*rows*/,
                    double /*batch_weight*/, std::span<float> /*gradient*/) const override {
    throw bad_input("model.loss: reconstruction needs an rbm as the last layer");
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    copy(output, out);
  }

 private:
  void add_metrics(const loss_totals& totals, std::optional<double> /*auc*/,
                   named_metrics& named) const override {
    named.emplace_back("squared_error", totals.loss / totals.weight);
  }
};

}  // namespace

std::unique_ptr<loss_function> make_reconstruction(section& /*model*/,
                                                   const layer_input& /*output*/,
                                                   std::span<const source> /*sources*/) {
  return std::make_unique<reconstruction>();
}

}  // namespace troupe::internal
