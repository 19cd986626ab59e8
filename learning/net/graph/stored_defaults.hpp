#pragma once

#include "learning/base/identity.hpp"

namespace troupe::internal {

/// The identity that a run has stored, with the default of each option that its layers and
/// optimizers lack. So a run goes on although a type has gained an option since it began. A model's
/// own text needs no such step, since it is read as a job's is.
job_identity with_defaults(job_identity stored);

}  // namespace troupe::internal
