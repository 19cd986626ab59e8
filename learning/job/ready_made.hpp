#pragma once

#include <string>

#include "config/job.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

/// As `open_data`, with a ready-made model's defaults, which it writes into `spec.data`: the
/// numbers are standardized, and some rows may be held out.
job_data open_data_of(job& spec, const data_request& request);

/// Fills in `spec.train`, and replaces a ready-made `spec.model` with the layers that it stands for
/// on this data, and returns their section as JSON. For a job that lists its own layers it does
/// nothing, and returns nothing.
std::string expand_ready_made(job& spec, job_data& data);

}  // namespace troupe::internal
