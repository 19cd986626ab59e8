#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "config/section.hpp"
#include "learning/data/batch.hpp"
#include "learning/layers/layer.hpp"
#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Scores the last layer's output against the labels or a source. It keeps no state, so threads
/// may share it.
class loss_function {
 public:
  virtual ~loss_function() = default;

  /// How many classes it tells apart, or 0 if it predicts numbers.
  virtual std::int64_t classes() const = 0;

  /// Overwrites `gradient`, which is laid out as `output`, with that of the summed loss divided
  /// by `batch_weight`. A row of weight 0 counts in `rows` and in nothing else.
  virtual loss_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                            std::span<float> gradient) const = 0;

  /// Overwrites `out`, which is laid out as `output`, with probabilities or predicted numbers.
  virtual void predict(std::span<const float> output, std::span<float> out) const = 0;

  /// Replaces `out` with the rows that have weight, or with none unless there are two classes.
  void rank(std::span<const float> output, const batch& rows, std::vector<ranked_row>& out) const;

  /// `loss`, and whichever other metrics apply. None if the rows have no weight.
  named_metrics metrics(const loss_totals& totals, std::optional<double> auc) const;

  virtual bool reads_labels() const { return true; }

  /// Whether it is an RBM's, which only the layer itself can compute. `score` then throws.
  virtual bool is_reconstruction() const { return false; }

 protected:
  /// Those that follow `loss`. By default, whichever of `accuracy`, `auc`, `log_loss`, `rmse`,
  /// `mean_prediction` and `mean_label` suit the count of classes.
  virtual void add_metrics(const loss_totals& totals, std::optional<double> auc,
                           named_metrics& named) const;
};

/// Reads a loss's own keys from the job's `model` object.
using loss_maker = std::unique_ptr<loss_function>(section& model, const layer_input& output,
                                                  std::span<const source> sources);

/// Reads `loss` from the job's `model` object, and refuses an `output` that does not suit it.
std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output,
                                         std::span<const source> sources = {});

/// Needs no layer, so that the data can be opened before the model's shapes are known.
label_kind labels_of(section model);

/// For a loss on one value a row: refuses any other `output`.
void require_one_output(section& model, const layer_input& output);

/// A row's part in the mean over its batch.
inline double share_of_batch(double weight, double batch_weight) {
  return batch_weight > 0 ? weight / batch_weight : 0;
}

}  // namespace troupe::internal
