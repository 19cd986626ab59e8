#pragma once

// How a job keeps step, reports and checkpoints. Each worker group numbers its rounds on from the
// step at which the generation starts, and its `timetable` says what each is for.
//
//   Worker  -> Barrier   arrive, complete       Barrier -> Worker    release, permit
//   Barrier -> Server    save, measure_gradient, pour      Server  -> Barrier   gradient_squares,
//   poured Server  -> Tracker   shard_saved Barrier -> Tracker   progress, measured, cut_reached,
//   run_ended Tracker -> Barrier   wind_down, committed

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "config/section.hpp"
#include "learning/net/losses/loss.hpp"
#include "learning/storage/checkpoint.hpp"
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

/// What all rows of one set gave.
struct evaluation {
  loss_totals totals;
  /// NaN where there is none.
  double auc = std::numeric_limits<double>::quiet_NaN();

  named_metrics metrics_by(const loss_function& loss) const {
    return loss.metrics(totals, std::isnan(auc) ? std::nullopt : std::optional{auc});
  }
};

/// One for a set that the job lacks has no rows.
struct evaluations {
  evaluation validation;
  evaluation test;
};

namespace message {

struct arrive {
  std::uint64_t round = 0;
  round_kind kind = round_kind::send;
  /// Over this Worker's rows.
  loss_totals totals;
  /// Its `ranked_row`s, in a receive round and in sampled steps. AUC is no sum, so it needs all
  /// rows in one place.
  payload ranked;
  /// As in `workspace`, in a step with a debug report.
  std::vector<double> layer_squares;
};

/// Takes the Worker out of the quorum for good.
struct complete {};

/// Applies whatever the group's step accumulated. A gradient may still be on another link, so the
/// Server first awaits the shares of the `contributors` ranks that arrived.
struct pour {
  std::uint64_t step = 0;
  std::uint32_t contributors = 0;
  std::uint32_t group = 0;
  /// Of the whole gradient, if the step was weighed.
  double norm = 0;
};

struct poured {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
};

/// Comes before the pour of a step whose gradient is clipped by its norm, or reported.
struct measure_gradient {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
};

struct gradient_squares {
  std::uint64_t step = 0;
  std::uint32_t group = 0;
  /// One `square_sum`, over the Server's part of the gradient.
  payload squares;
  /// For a debug report: each parameter's sum of squares, and then that of its gradient.
  std::vector<double> parameter_squares;
};

/// Holds a group back for a warm-up or a bound on staleness.
struct permit {
  /// Steps before this one may begin.
  std::uint64_t until_step = 0;
  std::uint64_t halt_round = no_round;
};

struct release {
  std::uint64_t round = 0;
  /// Workers complete instead of beginning this round.
  std::uint64_t halt_round = no_round;
};

/// Pins each slice as it reaches `version`, and writes the shard in the background.
struct save {
  std::uint64_t version = 0;
  /// Groups that run on their own have no common version, so whatever is there now is saved.
  bool at_once = false;
};

struct shard_saved {
  std::uint64_t version = 0;
  shard_record shard;
  /// The most updates that anything in it has had.
  std::uint64_t updates = 0;
};

/// Every step before `step` is poured, so its shards may be committed.
struct cut_reached {
  std::uint64_t step = 0;
  /// Spent training in this generation.
  duration elapsed{};
  std::vector<std::uint64_t> group_steps;
  best_so_far best;
  /// The Tracker fills it in from the shards.
  std::uint64_t updates = 0;
};

struct committed {
  std::uint64_t step = 0;
};

/// Asks for a checkpoint and a halt as soon as all can make it.
struct wind_down {};

struct progress {
  /// How many steps are done.
  std::uint64_t step = 0;
  duration elapsed{};
  /// Since the last report.
  duration interval{};
  loss_totals totals;
  /// If there are several groups.
  std::vector<std::uint64_t> group_steps;
  /// NaN where there is none.
  double auc = std::numeric_limits<double>::quiet_NaN();
};

/// A periodic validation or test, or a debug report.
struct measured {
  std::uint64_t step = 0;
  evaluations results;
  std::vector<double> layer_squares;
  std::vector<double> parameter_squares;
};

/// All Workers have completed, and a checkpoint of their last step is committed.
struct run_ended {
  /// Otherwise it wound down early, or another generation must measure the model.
  bool finished = false;
  evaluations results;
};

}  // namespace message
}  // namespace troupe::internal
