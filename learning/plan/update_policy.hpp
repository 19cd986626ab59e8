#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "config/job.hpp"
#include "config/nested_option.hpp"
#include "learning/base/identity.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/optimizers/schedule.hpp"
#include "learning/optimizers/step_factors.hpp"

namespace troupe::internal {

/// `train.clip`.
extern const object_option clip_option;

/// How a step changes a dense parameter: the optimizer, with the schedule, clipping and the
/// parameter's own settings. Threads may share it.
class update_policy {
 public:
  /// Reads `train.schedule` and `train.clip`, and enters those that are given in `identity`.
  /// `rule` must have been made from this very `train.optimizer`, which then knows its rate.
  update_policy(const train_spec& train, std::shared_ptr<const optimizer> rule,
                job_identity& identity);

  /// Whether updates must wait for the norm of the whole step's gradient.
  bool clips_by_norm() const;

  const rate_schedule& schedule() const { return schedule_; }

  /// `step` counts from 0. `norm` is that of the gradients of all tables, and of each parameter
  /// that `counts_in_norm`. `rate_cuts` are those that validations have made before the step.
  step_factors factors(std::uint64_t step, double norm = 0, std::uint64_t rate_cuts = 0) const;
  static bool counts_in_norm(const parameter& tensor);

  /// Updates a run of the parameter's elements. Returns whether all is finite.
  bool apply(const parameter& tensor, const step_factors& step, const update_run& run) const;

 private:
  std::shared_ptr<const optimizer> rule_;
  rate_schedule schedule_;
  std::optional<double> most_value_;
  std::optional<double> most_norm_;
};

}  // namespace troupe::internal
