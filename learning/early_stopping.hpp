#pragma once

#include <cstdint>

namespace troupe::internal {

/// What early stopping has seen so far. It is part of a checkpoint.
struct best_so_far {
  bool exists = false;
  std::uint64_t step = 0;
  /// Higher is better, so a loss is negated.
  double score = 0;
  /// Validations since then.
  std::uint64_t misses = 0;

  /// Returns whether the step is the new best.
  bool note(std::uint64_t at, double new_score) {
    if (!exists || new_score > score) {
      *this = {true, at, new_score};
      return true;
    }
    ++misses;
    return false;
  }
};

}  // namespace troupe::internal
