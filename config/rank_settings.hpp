#pragma once

#include "config/given_settings.hpp"
#include "config/include/troupe/communicator_options.hpp"

namespace troupe::internal {

/// Fills in where this process stands: its rank, size, task, host and Tracker. Settings that
/// contradict each other, or give only a part of a world, are refused by name.
void read_rank_settings(const given_settings& given, communicator_options& options);

}  // namespace troupe::internal
