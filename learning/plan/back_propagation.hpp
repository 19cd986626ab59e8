#pragma once

#include "learning/plan/operations.hpp"
#include "learning/plan/plan.hpp"

namespace troupe::internal {

/// The `operation::action`s of back-propagation.
enum class pass_action : std::uint32_t { take_batch, forward, loss, backward, read_next_batch };

/// One step. A layer waits only for its own bucket and rows, a gradient leaves as soon as the last
/// layer of its bucket or lookup is done, and the next batch is read while the gradients travel.
operation_list training_operations(const graph& model, const plan& layout);

/// One batch of the validation or test set.
operation_list evaluation_operations(const graph& model, const plan& layout);

}  // namespace troupe::internal
