#pragma once

#include "config/given_settings.hpp"
#include "include/troupe/communicator_options.hpp"

namespace troupe::internal {

/// Every setting but those below. A Tracker that runs alone needs no more.
communicator_options options_without_rank(const given_settings& given);

/// Fills in where this process stands: its rank, size, task, host and Tracker. Settings that
/// contradict each other, or give only a part of a world, are refused by name.
void read_rank_settings(const given_settings& given, communicator_options& options);

}  // namespace troupe::internal
