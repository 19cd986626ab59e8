#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "actors/runtime/executor.hpp"
#include "config/job.hpp"
#include "learning/plan/timetable.hpp"
#include "learning/tables/balance_check.hpp"
#include "messages/membership.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// What the Barrier knows of the job.
struct barrier_settings {
  cluster_spec cluster;
  starting_point start;
  /// One for each worker group.
  std::vector<timetable> groups;
  period checkpoint;
  period report;
  std::optional<std::uint64_t> max_staleness;
  /// None if the Stubs sample no load.
  std::optional<balance_check> balance;
  /// Whether the gradient of the step that ends at this count of the job's steps is measured before
  /// it is poured.
  std::function<bool(std::uint64_t)> needs_gradient_norm = [](std::uint64_t) { return false; };
  /// Of a validation, if anything follows that: higher is better.
  std::function<double(const evaluation&)> score;
  /// That of early stopping and that of the schedule, or 0 for one that the job lacks.
  std::uint64_t patience = 0;
  std::uint64_t plateau_patience = 0;
  /// Where the rows of `data.group` are ranked, and for which K. Null if the job has no groups.
  executor* ranking_thread = nullptr;
  std::vector<std::uint32_t> cutoffs;
};

}  // namespace troupe::internal
