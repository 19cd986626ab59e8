#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace troupe::internal {

/// Weighted sums over rows, which add across batches and workers.
struct loss_totals {
  double loss = 0;
  double correct = 0;
  double weight = 0;
  double rows = 0;
  /// Of the predicted number or probability, and of the label, where the loss has such a thing.
  double prediction = 0;
  double label = 0;
  /// As `correct`, for a label among the `model.top_k` most probable classes.
  double in_top_k = 0;
};

inline void operator+=(loss_totals& sum, const loss_totals& more) {
  sum = {sum.loss + more.loss,        sum.correct + more.correct,       sum.weight + more.weight,
         sum.rows + more.rows,        sum.prediction + more.prediction, sum.label + more.label,
         sum.in_top_k + more.in_top_k};
}

/// A row of a model with two classes, as AUC sees it.
struct ranked_row {
  /// Of class 1, exactly as `troupe predict` gives it.
  float probability = 0;
  /// The share of its weight that counts as class 1.
  float label = 0;
  float weight = 0;
};

/// The area under the ROC curve, over any number of rows, in bounded memory. Ties count half.
class auc_tally {
 public:
  /// It is exact for up to this many distinct probabilities. Beyond that it drops their lowest
  /// bits, as few as it must.
  static constexpr std::size_t most_bins = std::size_t{1} << 18U;

  auc_tally();
  auc_tally(auc_tally&& other) noexcept;
  auc_tally& operator=(auc_tally&& other) noexcept;
  ~auc_tally();

  /// The result depends on the rows and their order, and not on how they are cut into calls.
  void add(std::span<const ranked_row> rows);

  /// None unless both classes have weight.
  std::optional<double> value() const;

 private:
  struct bins;
  std::unique_ptr<bins> bins_;
};

/// Metrics by the names that users see, in the order in which they are shown.
using named_metrics = std::vector<std::pair<std::string, double>>;

}  // namespace troupe::internal
