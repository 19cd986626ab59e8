#include "learning/net/losses/head_scorer.hpp"

#include <cmath>

namespace troupe::internal {

head_totals head_scorer::score(std::span<const float> output, const batch& rows,
                               double batch_weight, std::span<float> gradient,
                               const item_pass* items) {
  const prediction_task& task = head_->loss->task();
  const std::span<double> predictions =
      predictions_.room_for(task.predicts_one_number() ? rows.rows : 0);
  const std::span<const float> labels = labels_in(rows);
  last_ = {task, output, predictions, labels, weights_in(rows, labels)};
  groups_ = rows.groups;

  head_totals totals;
  totals.loss = head_->loss->score({rows, output, labels, last_.weights,
                                    batch_weight / head_->weight, gradient, predictions, items});
  totals.weight = last_.weighted_sum([](std::size_t /*row*/) { return 1.0; });
  const std::span<const metric_type> types = metric_types();
  totals.sums.reserve(types.size());
  for (const metric_type& type : types)
    totals.sums.push_back(type.sum != nullptr && type.applies(task) ? type.sum(last_) : 0);
  return totals;
}

void head_scorer::rank(std::vector<ranked_row>& out) const {
  if (last_.task.classes != 2 && (groups_.empty() || !last_.task.predicts_one_number()))
    return;
  for (std::size_t row = 0; row < last_.weights.size(); ++row) {
    if (last_.weights[row] != 0) {
      out.push_back({static_cast<float>(last_.predictions[row]), last_.labels[row],
                     last_.weights[row], number_, groups_.empty() ? 0 : groups_[row]});
    }
  }
}

std::span<const float> head_scorer::labels_in(const batch& rows) {
  if (rows.rows > 0 && head_->label >= rows.label_count) {
    throw failure("head '{}' predicts label {}, but a batch has {} a row", head_->name,
                  head_->label, rows.label_count);
  }
  if (rows.label_count == 1)
    return std::span(rows.labels).first(rows.rows);
  const std::span<float> own = labels_.room_for(rows.rows);
  for (std::size_t row = 0; row < rows.rows; ++row)
    own[row] = rows.labels[row * rows.label_count + head_->label];
  return own;
}

std::span<const float> head_scorer::weights_in(const batch& rows, std::span<const float> labels) {
  if (rows.label_count == 1 || !head_->loss->task().has_labels)
    return std::span(rows.weights).first(rows.rows);
  const std::span<float> own = weights_.room_for(rows.rows);
  for (std::size_t row = 0; row < rows.rows; ++row)
    own[row] = std::isnan(labels[row]) ? 0 : rows.weights[row];
  return own;
}

}  // namespace troupe::internal
