#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>

#include "actors/trainer/stage.hpp"
#include "learning/prepared_job.hpp"

namespace troupe::internal {

/// What a training job's Workers, Stub and Servers are made from.
struct training_setup : stage {
  std::shared_ptr<const prepared_job> job;
  /// The run's folder.
  std::filesystem::path out;

  /// How many steps the job will have. A checkpoint may already hold more than it asks for.
  std::uint64_t last_step() const { return std::max(job->total_steps, start.step); }

  /// The steps are followed by a round for each batch of the validation set and then of the test
  /// set, and one to add up their results.
  std::uint64_t first_test_round() const { return last_step() + job->validation_batches; }
  std::uint64_t end_round() const { return first_test_round() + job->test_batches; }

  /// When a step stalls, every actor waits. The Barrier knows best who is to blame, so the others
  /// give it time to speak first.
  duration patience() const { return 2 * job->spec.cluster.step_timeout; }
};

}  // namespace troupe::internal
