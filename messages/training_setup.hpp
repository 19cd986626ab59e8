#pragma once

#include <algorithm>
#include <memory>

#include "learning/job/prepared_job.hpp"
#include "messages/generation_setup.hpp"

namespace troupe::internal {

/// What a training job's Workers, Stub and Servers are made from. Workers are numbered through all
/// worker groups, group by group, and Servers likewise.
struct training_setup : generation_setup {
  std::shared_ptr<const prepared_job> job;
  run_place out;

  const cluster_spec& cluster() const { return job->spec.cluster; }

  std::uint32_t group_of(std::uint32_t worker) const { return worker / cluster().workers; }
  std::uint32_t rank_of(std::uint32_t worker) const { return worker % cluster().workers; }
  std::uint32_t worker_of(std::uint32_t group, std::uint32_t rank) const {
    return group * cluster().workers + rank;
  }

  /// The Server of that number among those that a worker group uses.
  server_at server_for(std::uint32_t group, std::uint32_t number) const {
    return {cluster().server_group_of(group) * cluster().servers + number};
  }

  /// Whether a table of the lookup admits keys by how often they occur.
  bool counts_keys(std::uint32_t lookup) const {
    return std::ranges::any_of(job->layout.lookups[lookup].tables, [this](std::size_t table) {
      return job->tables[table].admit_count > 1;
    });
  }

  batch_shares shares() const {
    return {job->total_steps, cluster().worker_groups, start.alone_until};
  }

  std::uint64_t first_step(std::uint32_t group) const {
    return start.group_steps.empty() ? start.step : start.group_steps.at(group);
  }

  /// A checkpoint may already hold more steps than the job asks for.
  std::uint64_t end_step(std::uint32_t group) const {
    return start.only_measures ? first_step(group)
                               : std::max(shares().end_step(group), first_step(group));
  }

  /// Only the first group measures. If there are others, the finished model exists only once all
  /// are done, so a generation of its own measures it.
  timetable timetable_of(std::uint32_t group) const {
    timetable rounds{shares(), group, first_step(group), end_step(group), start.from_checkpoint};
    if (group > 0)
      return rounds;
    rounds.validation = job->validation;
    rounds.test = job->test;
    rounds.stops_early = job->spec.train.early_stopping.has_value();
    rounds.awaits_verdicts = job->judges_validations();
    if (cluster().worker_groups > 1 && !start.only_measures)
      rounds.validation.all_batches = rounds.test.all_batches = 0;
    return rounds;
  }

  /// When a step stalls, every actor waits. The Barrier knows best who is to blame, so the others
  /// give it time to speak first.
  duration wait_timeout() const { return 2 * cluster().step_timeout; }
};

}  // namespace troupe::internal
