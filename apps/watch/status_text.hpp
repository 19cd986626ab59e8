#pragma once

#include <string>
#include <vector>

#include "apps/watch/job_status.hpp"

namespace troupe::internal {

/// The diagnosis, the job, its nodes, actors and links, as plain lines of up to `width` cells.
std::vector<std::string> status_lines(const job_status& seen, std::size_t width);

/// To standard output. Lines are broken only on a terminal, so that a script finds whole sentences.
void print_status(const job_status& seen);

}  // namespace troupe::internal
