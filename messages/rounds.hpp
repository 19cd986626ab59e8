#pragma once

// How a job keeps step, reports and checkpoints. A *round* is a training step, or one batch of a
// validation or test. Each worker group numbers its rounds on from the step at which the generation
// starts, and its `timetable` says what each is for. To *pour* a step is to have the Servers apply
// its gradients.
//
//   Worker  -> Barrier   arrive, complete
//   Barrier -> Worker    release, permit
//   Barrier -> Server    measure_gradient, pour, save
//   Server  -> Barrier   gradient_squares, poured
//   Server  -> Tracker   shard_saved
//   Barrier -> Tracker   progress, measured, checkpoint_reached, run_ended
//   Tracker -> Barrier   wind_down, committed

#include <cstdint>
#include <limits>
#include <vector>

#include "config/section.hpp"
#include "learning/net/metrics/metrics.hpp"
#include "learning/storage/manifest.hpp"
#include "messages/payload.hpp"

namespace troupe::internal {

/// A Worker may begin round r once round r - `round_lead` is released. So releases cost no waiting,
/// and when the Barrier pours round r, no Worker has begun round r + `round_lead`: that is the
/// earliest step at which all can still be told to checkpoint or stop. A generation's second round
/// waits for its first release, so that its first few steps can be checkpointed too.
inline constexpr std::uint64_t round_lead = 3;

inline constexpr std::uint64_t no_round = std::numeric_limits<std::uint64_t>::max();

enum class round_kind : std::uint8_t {
  send,     ///< Gradients were sent: the Barrier pours, then releases.
  receive,  ///< Values were only read: it just releases.
};

/// A set that the job lacks has no rows.
struct evaluations {
  evaluation validation;
  evaluation test;
};

namespace message {

/// The Worker has finished a round. Answered with `release` once all have, and the step is applied.
/// A repeat counts once.
struct arrive {
  std::uint64_t round = 0;
  round_kind kind = round_kind::send;
  /// Over this Worker's rows.
  loss_totals totals;
  /// Its `ranked_row`s, in a receive round and in sampled steps. AUC is no sum, so it needs all
  /// rows in one place.
  payload ranked;
  /// As in `round_results`, in a step with a debug report.
  std::vector<double> layer_squares;
};

/// The Worker will begin no more rounds, so nobody waits for it again. It has no answer.
struct complete {};

/// Applies whatever the group's step accumulated. A gradient may still be on another link, so the
/// Server first awaits the shares of the `contributors` ranks that arrived. Answered with `poured`.
struct pour {
  std::uint64_t step = 0;
  std::uint32_t contributors = 0;
  std::uint32_t group = 0;
  /// Of the whole gradient, if it was measured.
  double norm = 0;
  /// How often validations have cut the rate before this step.
  std::uint64_t rate_cuts = 0;
};

/// Every slice and table of the Server has had the step.
struct poured {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
};

/// Comes before the pour of a step whose gradient is clipped by its norm, or reported. Answered
/// with `gradient_squares` once all shares are in. The Server applies nothing until the pour.
struct measure_gradient {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
};

/// One Server's part of a step's gradient norm.
struct gradient_squares {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
  /// One `square_sum`, over the Server's part of the gradient.
  payload squares;
  /// For a debug report: each parameter's sum of squares, and then that of its gradient.
  std::vector<double> parameter_squares;
};

/// Only with several groups. It holds one back for a warm-up or a bound on staleness.
struct permit {
  /// Steps before this one may begin.
  std::uint64_t until_step = 0;
  /// As in `release`.
  std::uint64_t halt_round = no_round;
};

/// The round is over for the whole group.
struct release {
  std::uint64_t round = 0;
  /// Workers complete instead of beginning this round.
  std::uint64_t halt_round = no_round;
};

/// The Server keeps each slice and table as that reaches `version`, and writes them while training
/// goes on. It then sends the Tracker `shard_saved`.
struct save {
  std::uint64_t version = 0;
  /// Groups that run on their own have no common version, so whatever is there now is saved.
  bool at_once = false;
};

/// One Server's file of a checkpoint is written.
struct shard_saved {
  std::uint64_t version = 0;
  shard_record shard;
  /// The most updates that anything in it has had.
  std::uint64_t updates = 0;
  /// All that its large tables need, those of earlier checkpoints too.
  std::vector<shard_record> row_files;
};

/// Every step before `step` is applied, so the Tracker may commit that checkpoint once it has every
/// Server's shard. Answered with `committed`.
struct checkpoint_reached {
  std::uint64_t step = 0;
  /// Spent training in this generation.
  duration elapsed{};
  /// Each group's own count, if there are several.
  std::vector<std::uint64_t> group_steps;
  best_so_far best;
  /// The Tracker fills it in from the shards.
  std::uint64_t updates = 0;
  plateau_state plateau;
};

/// The checkpoint of that step is on disk, and a restart would begin from it.
struct committed {
  std::uint64_t step = 0;
};

/// Asks for a checkpoint and a halt as soon as all can make it.
struct wind_down {};

/// The training figures for one line of the log.
struct progress {
  /// How many steps are done.
  std::uint64_t step = 0;
  duration elapsed{};
  /// This and the totals are since the last report.
  duration interval{};
  loss_totals totals;
  /// Each group's own count, if there are several.
  std::vector<std::uint64_t> group_steps;
  /// From a sample of the rows.
  std::vector<ranked_metric> ranked;
};

/// The results of a periodic validation or test, or the figures of a debug report.
struct measured {
  std::uint64_t step = 0;
  evaluations results;
  /// These two are as in `arrive` and `gradient_squares`, added over all senders.
  std::vector<double> layer_squares;
  std::vector<double> parameter_squares;
  /// If this validation cuts the rate: how many cuts there now are. Otherwise 0.
  std::uint64_t rate_cuts = 0;
};

/// All Workers have completed, and a checkpoint of their last step is committed.
struct run_ended {
  /// Otherwise it wound down early, or another generation must measure the model.
  bool finished = false;
  evaluations results;
};

}  // namespace message
}  // namespace troupe::internal
