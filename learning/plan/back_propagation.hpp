#pragma once

#include "learning/plan/operations.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// The `operation::action`s of back-propagation.
enum class pass_action : std::uint32_t {
  take_batch,
  forward,
  loss,
  backward,
  read_next_batch,
  sum_forward,
  sum_backward
};

/// The `operation::subject` of the collective that follows `sum_forward` or `sum_backward`.
inline std::uint32_t sums_subject(std::uint32_t layer, pass_action action) {
  return 2 * layer + (action == pass_action::sum_backward ? 1 : 0);
}

/// Whether Workers must add up sums for this layer when training.
inline bool shares_sums(const graph_layer& node, const plan& layout) {
  return layout.settings.workers > 1 && node.runs_in(phase::train);
}

/// One step. A layer waits only for its own bucket and rows, a gradient leaves as soon as the last
/// layer of its bucket or lookup is done, and the next batch is read while the gradients travel.
operation_list training_operations(const graph& model, const plan& layout);

/// One batch of the validation or test set.
operation_list evaluation_operations(const graph& model, const plan& layout);

}  // namespace troupe::internal
