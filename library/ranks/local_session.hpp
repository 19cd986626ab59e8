#pragma once

#include <memory>
#include <vector>

#include "library/ranks/session.hpp"

namespace troupe::internal {

/// A Tracker and `ranks` sessions, by rank, whose messages never leave this process.
std::vector<std::shared_ptr<session>> start_local_world(const communicator_options& options,
                                                        std::uint32_t ranks,
                                                        const std::shared_ptr<shared_heap>& heap);

}  // namespace troupe::internal
