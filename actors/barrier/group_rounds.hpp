#pragma once

#include <deque>
#include <set>

#include "actors/barrier/quorum.hpp"
#include "learning/kernels/square_sum.hpp"
#include "learning/plan/timetable.hpp"

namespace troupe::internal {

/// A round at which all have arrived, until it is released.
struct open_round {
  full_round arrivals;
  round_place place;
  std::set<std::uint32_t> awaited_servers;
  /// By Server, if the step is weighed.
  std::map<std::uint32_t, message::gradient_squares> weights;

  double gradient_norm() const;
  std::vector<double> parameter_squares() const;
};

/// Where one worker group stands.
struct group_rounds {
  group_rounds(const timetable& own, std::uint32_t workers)
      : rounds(own),
        members(workers, own.first_step),
        next(own.first()),
        steps_done(own.first_step),
        last_step(own.end_step) {}

  /// Takes the next round, which must be full.
  open_round& take();

  /// Halts at the first round that no Worker can have begun, and no ordered checkpoint lies beyond.
  /// A checkpoint comes after its step's
  /// periodic measuring, so that is not cut short.
  void halt_soon();

  bool has_completed() const {
    return members.live().empty() && !members.next_is_full() && open.empty();
  }

  timetable rounds;
  quorum members;
  /// What the round that is next taken is for.
  std::optional<round_place> next;
  std::deque<open_round> open;
  std::uint64_t steps_done;
  /// The step at which this generation's training ends.
  std::uint64_t last_step;
  std::uint64_t halt_round = no_round;
  /// Whether the halt leaves some of the timetable undone.
  bool is_cut_short = false;
  /// With several groups: the limit on steps that it was last told, and when it last moved.
  std::optional<std::uint64_t> permitted_until;
  duration last_moved{};
  /// When each round that is not yet taken had its latest arrival.
  std::map<std::uint64_t, duration> last_arrivals;
};

}  // namespace troupe::internal
