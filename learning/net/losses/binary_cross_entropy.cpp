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
    // Adding what the sum has rounded off gives `std::log1p(odds)`, which is slower.
    const double sum = 1 + odds;
    return std::max(logit, 0.0) - logit * label + (std::log(sum) + (odds - (sum - 1)) / sum);
  }

  double logit;
  /// Of the less likely class.
  double odds;
};

/// The log loss of the sigmoid of a row's logit, against a label from 0 to 1.
class binary_cross_entropy final : public loss_function {
 public:
  binary_cross_entropy() : loss_function({.form = loss_form::log_loss, .classes = 2}) {}

  double score(const loss_pass& pass) const override {
    double sum = 0;
    for (std::size_t row = 0; row < pass.rows.rows; ++row) {
      const double weight = pass.weights[row];
      pass.gradient[row] = 0;
      if (weight == 0)
        continue;
      const double label = pass.labels[row];
      if (!(label >= 0 && label <= 1)) {
        throw bad_input(
            "binary_cross_entropy needs labels from 0 to 1, not {}; check data.label_values",
            pass.labels[row]);
      }
      const logistic result(pass.output[row]);
      const double probability = result.probability();
      sum += weight * result.loss(label);
      pass.predictions[row] = probability;
      pass.gradient[row] =
          static_cast<float>((probability - label) * share_of_batch(weight, pass.divisor));
    }
    return sum;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    for (std::size_t row = 0; row < output.size(); ++row)
      out[row] = static_cast<float>(logistic(output[row]).probability());
  }
};

std::unique_ptr<loss_function> make_binary_cross_entropy(section& model, const layer_input& output,
                                                         std::span<const source> /*sources*/) {
  require_one_output(model, output);
  return std::make_unique<binary_cross_entropy>();
}

}  // namespace

loss_type binary_cross_entropy_loss() {
  return {.name = "binary_cross_entropy",
          .description = "The last layer gives the logit of class 1.",
          .labels = [](section& /*model*/) { return label_kind::binary; },
          .make = make_binary_cross_entropy,
          .usual_for = label_kind::binary};
}

}  // namespace troupe::internal
