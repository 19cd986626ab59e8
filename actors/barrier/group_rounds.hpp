#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "actors/barrier/barrier_settings.hpp"
#include "actors/barrier/quorum.hpp"
#include "actors/runtime/actor_self.hpp"

namespace troupe::internal {

/// A round at which all have arrived, until it is released.
struct open_round {
  full_round arrivals;
  round_place place;
  std::set<std::uint32_t> awaited_servers;
  /// By Server, if the step's gradient is measured.
  std::map<std::uint32_t, message::gradient_squares> squares;

  double gradient_norm() const;
  std::vector<double> parameter_squares() const;
};

/// The rounds of one worker group. A round fills as the Workers arrive, is open while the group's
/// Servers apply its step, and is then released. Workers and Servers are named by their numbers
/// through all groups.
class group_rounds {
 public:
  group_rounds(actor_self self, const barrier_settings& settings, const timetable& rounds);

  /// Starts the clock of its deadline.
  void begin() { last_moved_ = self_.context().awake(); }

  void arrive(std::uint32_t worker, const message::arrive& arrival);
  void complete(std::uint32_t worker) { members_.complete(worker - first_worker_); }

  /// What the round that opens next is for. None after the last.
  const std::optional<round_place>& next() const { return next_; }
  bool trains_next() const { return next_ && next_->set == phase::train; }
  bool next_is_full() const { return members_.next_is_full(); }

  /// Opens that round, which must be full. If it is a step, the Servers are told to pour it, or
  /// first to measure its gradient.
  void open_next();

  /// For the steps that are poured from now on.
  void set_rate_cuts(std::uint64_t cuts) { rate_cuts_ = cuts; }

  /// The step is poured once every Server has sent its part.
  void add_squares(std::uint32_t server, message::gradient_squares answer);
  void note_poured(std::uint32_t server, std::uint64_t step);

  /// Takes the oldest open round, if it waits for no Server. Its step then counts as done.
  std::optional<open_round> take_answered();

  /// Tells the Workers that the round is over, and where to halt.
  void release(const open_round& round);

  /// Tells the Workers that they may begin the steps before `until_step`, unless they know.
  void permit(std::uint64_t until_step);

  /// Halts at the first round that no Worker can have begun, and beyond which no checkpoint is
  /// ordered. A checkpoint comes after its step's periodic evaluation, so that is not cut short.
  /// A halt that is already fixed stays.
  void halt_soon();

  /// Halts a group that has begun no round, and so would hear no release. A fixed halt stays.
  void halt_unstarted();

  /// For early stopping: the round, which is not yet released, is the last.
  void halt_after(const open_round& round);

  /// With several groups, the others' messages would hide this one's silence from the Barrier's
  /// own deadline. So this fails if the group has been stuck for `cluster.step_timeout`.
  void tick();

  std::optional<awaited> waiting_for() const;
  duration last_moved() const { return last_moved_; }

  /// Adds for how long each Worker was the only one missing.
  void add_figures(figure_list& figures) const;

  const timetable& rounds() const { return rounds_; }
  std::uint64_t steps_done() const { return steps_done_; }

  /// The step at which this generation's training ends.
  std::uint64_t last_step() const { return last_step_; }
  bool has_steps_left() const { return steps_done_ < last_step_; }

  /// Whether a halt leaves some of the timetable undone.
  bool is_cut_short() const { return is_cut_short_; }

  bool has_completed() const {
    return members_.live().empty() && !members_.next_is_full() && open_.empty();
  }

 private:
  template <class Order>
  void order_servers(open_round& round, Order order);
  void pour(open_round& round, double norm);
  void send_permit(std::uint64_t until_step);

  actor_self self_;
  const barrier_settings& settings_;
  const timetable& rounds_;
  std::uint32_t first_worker_;
  quorum members_;
  std::optional<round_place> next_;
  std::deque<open_round> open_;
  std::uint64_t steps_done_;
  std::uint64_t last_step_;
  std::uint64_t rate_cuts_;
  std::uint64_t halt_round_ = no_round;
  bool is_cut_short_ = false;
  /// Only with several groups.
  std::optional<std::uint64_t> permitted_until_;
  duration last_moved_{};
  /// When each round that is not yet open had its latest arrival.
  std::map<std::uint64_t, duration> last_arrivals_;
  /// By Worker.
  std::map<std::uint32_t, duration> late_;
};

}  // namespace troupe::internal
