#pragma once

// How a job keeps step, reports and checkpoints. Round s is step s; a round for each batch of
// the validation set and then of the test set follows.
//
//   Worker  -> Barrier   arrive, complete
//   Barrier -> Server    save, pour             Server  -> Barrier   poured
//   Barrier -> Worker    release                Server  -> Tracker   shard_saved
//   Barrier -> Tracker   progress, cut_reached, run_ended
//   Tracker -> Barrier   wind_down, committed

#include <cstdint>
#include <limits>

#include "config/section.hpp"
#include "learning/checkpoint/checkpoint.hpp"
#include "learning/net/metrics.hpp"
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
  /// Its `ranked_row`s, in a receive round. AUC is no sum, so it needs all rows in one place.
  payload ranked;
};

/// Takes the Worker out of the quorum for good.
struct complete {
  /// Over all Workers' rows, for the sets that were run.
  loss_totals validation;
  loss_totals test;
};

/// Applies whatever the step accumulated. A gradient may still be on another link, so the Server
/// first awaits the shares of the `contributors` ranks that arrived.
struct pour {
  std::uint64_t step = 0;
  std::uint32_t contributors = 0;
};

struct poured {
  std::uint64_t step = 0;
};

struct release {
  std::uint64_t round = 0;
  /// Workers complete instead of beginning this round.
  std::uint64_t halt_round = no_round;
};

/// Pins each slice as it reaches `version`, and writes the shard in the background.
struct save {
  std::uint64_t version = 0;
};

struct shard_saved {
  std::uint64_t version = 0;
  shard_record shard;
};

/// Every step before `step` is poured, so its shards may be committed.
struct cut_reached {
  std::uint64_t step = 0;
  /// Spent training in this generation.
  duration elapsed{};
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
};

/// All Workers have completed, and a checkpoint of their last step is committed.
struct run_ended {
  /// Otherwise it wound down early.
  bool finished = false;
  evaluations results;
};

}  // namespace message
}  // namespace troupe::internal
