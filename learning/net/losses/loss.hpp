#pragma once

// A loss is a file in this folder that returns a `loss_type`, and a line in `registry.cpp`.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/data/batch.hpp"
#include "learning/layers/layer.hpp"
#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

class item_counts;

/// One field of one of the data's sources of keys.
struct key_field {
  std::size_t source = 0;
  std::uint32_t field = 0;
};

/// The items of a whole batch, on all Workers.
struct item_pass {
  const batch& rows;
  std::span<const float> vectors;
  /// Laid out as `vectors`, or empty if nothing needs it.
  std::span<float> gradient;
  /// Where the rows that are scored begin among these.
  std::size_t first_row = 0;
  /// Of the training rows. Null for a saved model.
  const item_counts* counts = nullptr;
  /// If not, all gradients are left at 0.
  bool wants_gradients = true;
};

/// The memory of one loss in one pass.
struct loss_pass {
  const batch& rows;
  std::span<const float> output;
  /// One for each row.
  std::span<const float> labels;
  /// One for each row: that of `rows`, or 0 if the row lacks this label.
  std::span<const float> weights;
  /// What the gradient of the summed loss is divided by.
  double divisor = 1;
  /// Laid out as `output`.
  std::span<float> gradient;
  /// As in `scored_rows`.
  std::span<double> predictions;
  /// For a loss with an `item_id`.
  const item_pass* items = nullptr;
};

/// Scores a layer's output against labels or a source. It keeps no state, so threads may share it.
class loss_function {
 public:
  explicit loss_function(const prediction_task& task) : task_(task) {}
  virtual ~loss_function() = default;

  const prediction_task& task() const { return task_; }

  /// Returns the weighted sum of the rows' losses. Overwrites `gradient`, and the `predictions` of
  /// the rows that have weight. Refuses a label of such a row that does not suit it.
  virtual double score(const loss_pass& pass) const = 0;

  /// Overwrites `out`, which is laid out as `output`, with probabilities or predicted numbers.
  virtual void predict(std::span<const float> output, std::span<float> out) const = 0;

  /// The source that it reads in place of labels, by its place among the data's.
  virtual std::optional<std::size_t> target() const { return std::nullopt; }

  /// Set if it compares each row with the items of the whole batch, which this tells apart. Its
  /// `predict` then gives one score a row.
  virtual std::optional<key_field> item_id() const { return std::nullopt; }

  /// Whether it is an RBM's, which only the layer itself can compute. `score` then throws.
  virtual bool is_reconstruction() const { return false; }

 private:
  prediction_task task_;
};

/// A value of `model.loss`. Its functions read its options from the job's `model` object.
struct loss_type {
  std::string_view name;
  std::string_view description;
  option_list options;
  /// Needs no layer, so that the data can be opened before the model's shapes are known.
  label_kind (*labels)(section& model) = nullptr;
  /// Refuses an `output` that does not suit it.
  std::unique_ptr<loss_function> (*make)(section& model, const layer_input& output,
                                         std::span<const source> sources) = nullptr;
  /// The labels that get this loss if a job names none.
  std::optional<label_kind> usual_for;
};

std::vector<loss_type> loss_types();

/// `loss`, and with it the options of each.
extern const option_group loss_keys;

/// These two read `loss`, and call that type's function. Labels are `inferred` if it is absent,
/// unless there are `layers` and no `tasks`.
std::unique_ptr<loss_function> make_loss(section& model, const layer_input& output,
                                         std::span<const source> sources);
label_kind labels_of(section model);

/// For a loss on one value a row: refuses any other `output`.
void require_one_output(section& model, const layer_input& output);

/// A row's part in the mean over its batch.
inline double share_of_batch(double weight, double batch_weight) {
  return batch_weight > 0 ? weight / batch_weight : 0;
}

}  // namespace troupe::internal
