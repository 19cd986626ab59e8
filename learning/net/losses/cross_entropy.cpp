#include <algorithm>
#include <cmath>

#include "learning/kernels/activation.hpp"
#include "learning/net/losses/loss.hpp"

namespace troupe::internal {
namespace {

/// The negative log of the softmax of a row's logits, at its label.
class cross_entropy final : public loss_function {
 public:
  /// A `top_k` of 0 leaves that metric out.
  cross_entropy(std::size_t classes, std::size_t top_k) : classes_(classes), top_k_(top_k) {}

  std::int64_t classes() const override { return static_cast<std::int64_t>(classes_); }

  loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                    std::span<float> gradient) const override {
    loss_totals totals{.rows = static_cast<double>(rows.rows)};
    for (std::size_t row = 0; row < rows.rows; ++row) {
      const std::span<const float> logits = output.subspan(row * classes_, classes_);
      const std::span<float> slopes = gradient.subspan(row * classes_, classes_);
      const double weight = rows.weights[row];
      if (weight == 0) {
        std::fill(slopes.begin(), slopes.end(), 0.0F);
        continue;
      }
      const std::size_t label = class_of(rows.labels[row]);
      totals.loss += weight * (softmax(logits, slopes) - logits[label]);
      totals.weight += weight;
      if (&*std::max_element(logits.begin(), logits.end()) == &logits[label])
        totals.correct += weight;
      if (top_k_ > 0 && classes_ahead_of(label, logits) < top_k_)
        totals.in_top_k += weight;

      if (classes_ == 2) {
        totals.prediction += weight * slopes[1];
        totals.label += weight * rows.labels[row];
      }

      slopes[label] -= 1;
      const auto share = static_cast<float>(share_of_batch(weight, batch_weight));
      for (float& slope : slopes)
        slope *= share;
    }
    return totals;
  }

  void predict(std::span<const float> output, std::span<float> out) const override {
    for (std::size_t first = 0; first < output.size(); first += classes_)
      softmax(output.subspan(first, classes_), out.subspan(first, classes_));
  }

 private:
  void add_metrics(const loss_totals& totals, std::optional<double> auc,
                   named_metrics& named) const override {
    loss_function::add_metrics(totals, auc, named);
    if (top_k_ > 0)
      named.emplace_back("top_k_accuracy", totals.in_top_k / totals.weight);
  }

  /// A tie goes to the lower class, as it does for accuracy.
  static std::size_t classes_ahead_of(std::size_t label, std::span<const float> logits) {
    std::size_t count = 0;
    for (std::size_t other = 0; other < logits.size(); ++other)
      count += other < label ? logits[other] >= logits[label] : logits[other] > logits[label];
    return count;
  }

  std::size_t class_of(double label) const {
    if (label < 0 || label >= static_cast<double>(classes_) || label != std::floor(label)) {
      throw bad_input("label {} is not one of the last layer's classes, 0 to {}", label,
                      classes_ - 1);
    }
    return static_cast<std::size_t>(label);
  }

  std::size_t classes_;
  std::size_t top_k_;
};

}  // namespace

std::unique_ptr<loss_function> make_cross_entropy(section& model, const layer_input& output,
                                                  std::span<const source> /*sources*/) {
  if (output.row_shape.size() != 1 || output.row_shape[0] < 2) {
    throw model.refuse("loss", fmt::format("cross_entropy needs rows of shape [classes], with at "
                                           "least 2 classes, but the last layer, '{}', gives {}",
                                           output.name, format_shape(output.row_shape)));
  }
  const std::int64_t classes = output.row_shape[0];
  // A fallback would enter the canonical text of every model.
  const std::int64_t top_k = model.has("top_k") ? model.integer("top_k", {1, classes}) : 0;
  return std::make_unique<cross_entropy>(classes, top_k);
}

}  // namespace troupe::internal
