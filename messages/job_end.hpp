#pragma once

#include "messages/membership.hpp"

namespace troupe::internal {

/// How a job ended in one process.
struct job_end {
  ending how = ending::finished;
  std::string cause;
  /// Those that are saved.
  std::uint64_t steps = 0;
};

inline void throw_if_failed(const job_end& end) {
  if (end.how == ending::failed || end.how == ending::refused)
    throw error(end.how == ending::refused ? error_kind::bad_input : error_kind::failure,
                end.cause);
}

}  // namespace troupe::internal
