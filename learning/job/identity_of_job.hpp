#pragma once

#include "learning/job/job_origin.hpp"

namespace troupe::internal {

/// What decides a job's model, as far as its data, graph, seed and starting point do. Those who
/// read the other settings add them.
job_identity identity_of_job(const train_spec& train, const job_data& data, const graph& model,
                             const starting_values& initial, const job_origin& origin);

}  // namespace troupe::internal
