#pragma once

#include <cstdint>
#include <memory>

#include "library/ranks/session.hpp"

namespace troupe::internal {

/// Dials the Tracker until it admits this process, refuses it, or the attempts or the time
/// run out. `incarnation` is the same for all sessions of one communicator.
std::shared_ptr<session> join_over_links(std::shared_ptr<rank_threads> threads,
                                         const communicator_options& options,
                                         const std::shared_ptr<shared_heap>& heap,
                                         std::uint64_t incarnation);

}  // namespace troupe::internal
