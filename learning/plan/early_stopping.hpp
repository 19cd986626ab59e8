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
  /// The job has ended at a step where no validation was due, and that step beat `step`. This is
  /// kept apart, so that a job which is extended goes on as if it had never ended there.
  bool last_step_is_better = false;

  bool is_beaten_by(double new_score) const { return !exists || new_score > score; }

  /// Returns whether the step is the new best.
  bool note(std::uint64_t at, double new_score) {
    if (is_beaten_by(new_score)) {
      *this = {true, at, new_score};
      return true;
    }
    ++misses;
    return false;
  }

  /// As `note`, for a step that is validated only because it is the last.
  bool note_last(double new_score) { return last_step_is_better = is_beaten_by(new_score); }
};

}  // namespace troupe::internal
