#pragma once

#include <string>

namespace troupe::internal {

/// The JSON Schema of a job file, from the declarations of its keys. `troupe schema` prints it, and
/// config/job.schema.json holds it.
std::string job_schema();

}  // namespace troupe::internal
