#pragma once

// Checks that need several sections of a job at once. Each refusal is `bad_input`.

#include <span>
#include <string>
#include <vector>

#include "learning/job/prepared_job.hpp"

namespace troupe::internal {

/// Refuses classes in the data that the model does not tell apart.
void require_fitting_labels(const prepared_job& job);

/// Refuses a last layer that has applied a sigmoid or a softmax, which the losses of classes apply
/// themselves.
void require_logits(const prepared_job& job);

/// Refuses a table with frozen rows that starts empty, since those would be zeros for ever.
void require_frozen_rows_loaded(const prepared_job& job);

/// For early stopping and `plateau`: refuses a metric that the model lacks, and several worker
/// groups.
void require_judgeable(const prepared_job& job);

/// For several server groups: refuses optimizers whose values cannot be synced.
void require_syncable(const prepared_job& job);

/// Adds a line for the user on each source or feature of the data that the model ignores.
void note_unread_sources(const graph& model, std::span<const source> offered,
                         std::vector<std::string>& notes);

}  // namespace troupe::internal
