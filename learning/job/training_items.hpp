#pragma once

#include <memory>

#include "config/job.hpp"
#include "learning/data/dataset.hpp"
#include "learning/net/graph/graph.hpp"

namespace troupe::internal {

/// Null unless the model has towers. Refuses a job whose rows may not all be positive pairs, or
/// whose batches could never hold two items.
std::shared_ptr<const item_counts> count_training_items(const job& spec, job_data& data,
                                                        const graph& model);

}  // namespace troupe::internal
