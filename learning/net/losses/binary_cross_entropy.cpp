#include <algorithm>
#include <cmath>

#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

/// What follows from one logit. Only exp(-|logit|) is taken, which cannot overflow.
struct logistic {
  explicit logistic(double value) : logit(value), odds(std::exp(-std::abs(value))) {}

  double probability() const { return (logit < 0 ? odds : 1) / (1 + odds); }

  double loss(double label) const {
    return std::max(logit, 0.0) - logit * label + std::log1p(odds);
  }

  double logit;
  /// Of the less likely class.
  double odds;
};

/// The log loss of the sigmoid of a row's logit, against a label from 0 to 1.
class binary_cross_entropy final : public loss_function {
 public:
  std::int64_t classes() const override { return 2; }

  loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                    std::span<float> gradient) const override {
    loss_totals totals{.rows = static_cast<double>(rows.rows)};
    for (std::size_t row = 0; row < rows.rows; ++row) {
      const double weight = rows.weights[row];
      gradient[row] = 0;
      if (weight == 0)
        continue;
      const double label = rows.labels[row];
      if (!(label >= 0 && label <= 1)) {
        throw bad_input(
            "binary_cross_entropy needs labels from 0 to 1, not {}; check data.label_values",
            rows.labels[row]);
      }
      const logistic result(output[row]);
      const double probability = result.probability();
      totals.loss += weight * result.loss(label);
      totals.correct += weight * (static_cast<float>(probability) > 0.5F ? label : 1 - label);
      totals.weight += weight;
      totals.prediction += weight * probability;
      totals.label += weight * label;
      gradient[row] =
          static_cast<float>((probability - label) * share_of_batch(weight, batch_weight));
    }
    return totals;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    for (std::size_t row = 0; row < output.size(); ++row)
      out[row] = static_cast<float>(logistic(output[row]).probability());
  }
};

}  // namespace

std::unique_ptr<loss_function> make_binary_cross_entropy(section& model, const layer_input& output,
                                                         std::span<const source> /*sources*/) {
  require_one_output(model, output);
  return std::make_unique<binary_cross_entropy>();
}

}  // namespace troupe::internal
