#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/job.hpp"
#include "learning/base/phase.hpp"

namespace troupe::internal {

/// Divides a job's batches among its worker groups. The first group takes those before
/// `alone_until`, and from there the groups take turns. A group counts its own steps, and all but
/// the first begin at `alone_until`. With one group, step s takes batch s.
struct batch_shares {
  std::uint64_t batches = 0;
  std::uint32_t groups = 1;
  std::uint64_t alone_until = 0;

  std::uint64_t batch_of(std::uint32_t group, std::uint64_t step) const;
  std::uint64_t end_step(std::uint32_t group) const;
};

/// How one set is measured: with `batches` while training, if that is not 0, and whole at the end.
struct measuring {
  std::uint64_t all_batches = 0;
  period when;
  std::uint64_t batches = 0;
};

/// What one round of a group is for.
struct round_place {
  /// How many of the group's steps are done before it.
  std::uint64_t step = 0;
  phase set = phase::train;
  /// Within the set.
  std::uint64_t batch = 0;
  /// It measures the finished model.
  bool is_final = false;

  bool is_periodic() const { return set != phase::train && !is_final; }
  bool operator==(const round_place&) const = default;
};

/// The rounds of one worker group in one generation. Before each step and after the last, it
/// validates and then tests, if those are due. Its Workers and the Barrier each follow a copy.
struct timetable {
  batch_shares shares;
  std::uint32_t group = 0;
  std::uint64_t first_step = 0;
  std::uint64_t end_step = 0;
  /// A checkpoint comes after its step's measuring, so a resumed group goes on with training.
  bool resumed = false;
  measuring validation;
  measuring test;
  /// The last step is then validated too.
  bool stops_early = false;
  /// Whether a validation may stop the job or cut its rate, so that the next step must wait for it.
  bool awaits_verdicts = false;

  /// None when there is nothing left to do.
  std::optional<round_place> first() const;
  std::optional<round_place> after(const round_place& done) const;

  bool measures_before(std::uint64_t step) const {
    return is_due(validation, step) || is_due(test, step);
  }

  /// Whether the period of a set that is measured falls on the step, wherever the job ends.
  bool is_scheduled(const measuring& set, std::uint64_t step) const;

  /// The job's count of steps once the round is done, as `train.debug` counts them.
  std::uint64_t job_step_after(const round_place& place) const {
    return shares.batch_of(group, place.step) + 1;
  }

 private:
  bool is_due(const measuring& set, std::uint64_t step) const;

  /// What a group may do at one step, in the order in which it does them.
  enum class activity { validate, test, train, final_validation, final_test, none };

  /// The first round at `step` that is not for an activity before `earliest`.
  std::optional<round_place> first_from(std::uint64_t step, activity earliest) const;
};

/// Such as `step 12` or `validation batch 3`.
std::string name_round(const round_place& place);

}  // namespace troupe::internal
