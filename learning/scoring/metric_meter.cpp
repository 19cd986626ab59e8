#include "learning/scoring/metric_meter.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace troupe::internal {
namespace {

/// A format whose labels are plain numbers cannot know how many classes the model has. Such a
/// format has one label.
void require_known_labels(const batch& rows, std::int64_t classes, std::uint64_t first_number) {
  for (std::size_t row = 0; row < rows.rows && classes > 0 && rows.label_count == 1; ++row) {
    if (rows.weights[row] != 0 && rows.labels[row] >= static_cast<float>(classes)) {
      throw bad_input("row {}: has label {}, but the model's classes are 0 to {}; check the labels",
                      first_number + row, rows.labels[row], classes - 1);
    }
  }
}

/// None unless the loss is an RBM's.
std::optional<gibbs_chain> chain_of(const graph& model) {
  const auto machine = rbm_of(*model.layers.back().make());
  if (!machine || !model.heads.front().loss->is_reconstruction())
    return std::nullopt;
  return gibbs_chain(*machine);
}

loss_totals reconstruct(gibbs_chain& chain, const saved_model& saved, const batch& rows,
                        const net& pass) {
  const std::size_t input = saved.model->layers.back().input_numbers.front();
  return chain.reconstruct(saved.values.back(), {pass.output_of(input), rows.weights});
}

}  // namespace

metric_meter::metric_meter(const saved_model& saved)
    : saved_(saved), runner_(saved), chain_(chain_of(*saved.model)) {}

void metric_meter::add(const batch& rows, std::uint64_t first_number) {
  require_known_labels(rows, saved_.head().loss->task().classes, first_number);
  runner_.predict(rows, first_number);
  totals_ += chain_ ? reconstruct(*chain_, saved_, rows, runner_.pass()) : runner_.pass().loss(1);
  if (!std::isfinite(totals_.loss)) {
    throw bad_input(
        "rows {} to {}: the loss is not finite; look for a number there that is far beyond those "
        "of the training data",
        first_number, first_number + rows.rows - 1);
  }
  runner_.pass().rank_rows(ranked_);
  ranking_.add(ranked_);
  groups_.add(ranked_);
}

named_metrics metric_meter::metrics(std::span<const std::uint32_t> cutoffs) const {
  evaluation result{totals_, ranking_.metrics()};
  std::ranges::move(groups_.metrics(cutoffs), std::back_inserter(result.ranked));
  return metrics_of(saved_.model->heads, result);
}

}  // namespace troupe::internal
