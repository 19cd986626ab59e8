#pragma once

// A metric is a file in this folder that returns a `metric_type`, and a line in `registry.cpp`.
// Logs, the summary, `troupe eval`, `/status`, `/metrics` and early stopping follow from that.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// What a row's loss is.
enum class loss_form : std::uint8_t {
  log_loss,        ///< The negative log of the probability given to its label.
  mean_square,     ///< The mean of its values' squared errors.
  sum_of_squares,  ///< Their sum.
};

/// What a head predicts, which decides the metrics that apply to it.
struct prediction_task {
  loss_form form = loss_form::log_loss;
  /// How many classes it tells apart, or 0 if it predicts numbers.
  std::int64_t classes = 0;
  /// How many values a row of its output has.
  std::size_t width = 1;
  /// Otherwise its output is compared with an input.
  bool has_labels = true;
  /// `model.top_k`, or 0.
  std::size_t top_k = 0;

  /// Whether one number says what it predicts of a row: the label, or the probability of class 1.
  bool predicts_one_number() const { return has_labels && classes <= 2; }
};

/// One Worker's rows of a batch, as one head scored them. Only those with weight may be read.
struct scored_rows {
  prediction_task task;
  /// [rows, task.width]. For classes, these are logits.
  std::span<const float> outputs;
  /// One for each row, if the task `predicts_one_number`.
  std::span<const double> predictions;
  std::span<const float> labels;
  std::span<const float> weights;

  std::span<const float> output_of(std::size_t row) const {
    return outputs.subspan(row * task.width, task.width);
  }

  /// Adds each row's weight times `term(row)`, in the order of the rows.
  template <class Term>
  double weighted_sum(Term term) const {
    double sum = 0;
    for (std::size_t row = 0; row < weights.size(); ++row) {
      if (const double weight = weights[row]; weight != 0)
        sum += weight * term(row);
    }
    return sum;
  }
};

/// The weights of the rows that were given one probability, by their true class.
struct class_weights {
  double positive = 0;
  double negative = 0;
};

enum class better_when : std::uint8_t {
  higher,
  lower,
  neither,  ///< Early stopping cannot follow it.
};

/// It sets one of `sum`, `from_loss`, `from_ranking` and `from_group`.
struct metric_type {
  std::string_view name;
  better_when better = better_when::neither;
  /// Whether it also appears in the short lines that a run prints.
  bool is_headline = true;
  /// Whether it is `loss` under another name, which a list that has both may leave out.
  bool repeats_loss = false;
  /// Whether it looks at a group's first K rows only. Users then know it as `NAME@K`.
  bool has_cutoff = false;
  bool (*applies)(const prediction_task& task) = nullptr;

  /// For a weighted mean over rows: the weighted sum over some of them.
  double (*sum)(const scored_rows& rows) = nullptr;

  /// For a metric that follows from the head's mean loss.
  double (*from_loss)(double loss, const prediction_task& task) = nullptr;

  /// For two classes, from all rows in ascending order of probability. None if they do not suffice.
  std::optional<double> (*from_ranking)(std::span<const class_weights> ascending) = nullptr;

  /// For a mean over the groups of `data.group`: from all rows of one group, in descending order of
  /// prediction. None leaves the group out.
  std::optional<double> (*from_group)(std::span<const ranked_row> descending,
                                      std::size_t cutoff) = nullptr;
};

/// The area under the ROC curve. None unless both classes have weight.
std::optional<double> area_under_curve(std::span<const class_weights> ascending);

/// What users call a metric, with the K that it may have.
std::string name_at(const metric_type& type, std::uint32_t cutoff);

/// The K in a name such as `ndcg@10`. None unless it is from 1 to `most_cutoff`.
std::optional<std::uint32_t> cutoff_in(std::string_view name);

/// In the order in which they are shown.
std::span<const metric_type> metric_types();

/// By a name in `named_metrics`. Null if it is no metric's.
const metric_type* find_metric(std::string_view name);

/// What `train.early_stopping.metric` may be: the metrics that need no K, and a regular expression
/// for all names.
std::vector<std::string_view> early_stopping_metrics();
std::string early_stopping_pattern();

/// Those of `metrics` that are headlines.
named_metrics headline_metrics(named_metrics metrics);

}  // namespace troupe::internal
