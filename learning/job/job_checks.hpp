#pragma once

// Checks that need several sections of a job at once. Each refusal is `bad_input`.

#include <string>
#include <vector>

#include "learning/job/prepared_job.hpp"

namespace troupe::internal {

/// Refuses classes in the data that the model does not tell apart.
void require_fitting_labels(const prepared_job& job);

/// Refuses a last layer that has applied a sigmoid or a softmax, which the losses of classes apply
/// themselves.
void require_logits(const prepared_job& job);

/// Refuses a model or an optimizer that cannot go on from the checkpoint of `train.continue_from`.
void require_continuable(const prepared_job& job);

/// Refuses early stopping by a metric that the model lacks, or with several worker groups.
void require_stoppable(const prepared_job& job);

/// For several server groups: refuses optimizers whose values cannot be synced.
void require_syncable(const prepared_job& job);

/// Adds a line for the user on each source that the model ignores.
void note_unread_sources(const graph& model, std::vector<std::string>& notes);

}  // namespace troupe::internal
