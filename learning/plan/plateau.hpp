#pragma once

#include <cstdint>
#include <optional>

namespace troupe::internal {

/// What the `plateau` schedule has seen so far. It is part of a checkpoint.
struct plateau_state {
  /// Higher is better, so a loss is negated.
  std::optional<double> best_score;
  /// Validations since the best, or since the last cut.
  std::uint64_t misses = 0;
  std::uint64_t cuts = 0;

  /// Returns whether this validation cuts the rate.
  bool note(double score, std::uint64_t patience) {
    if (!best_score || score > *best_score) {
      *this = {score, 0, cuts};
      return false;
    }
    if (++misses < patience)
      return false;
    *this = {best_score, 0, cuts + 1};
    return true;
  }
};

}  // namespace troupe::internal
