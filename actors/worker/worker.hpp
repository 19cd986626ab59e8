#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "actors/runtime/actor_logic.hpp"
#include "actors/worker/pooled_buffers.hpp"
#include "actors/worker/step_timer.hpp"
#include "learning/algorithms/worker_algorithm.hpp"
#include "messages/training_setup.hpp"

namespace troupe::internal {

/// Runs rounds on its part of each batch. The job's algorithm lists a round's operations, and the
/// Worker starts whichever are ready, so gradients leave while the backward pass goes on.
class worker final : public logic_of<role::worker> {
 public:
  /// `number` counts through all groups.
  worker(training_setup setup, std::uint32_t number, executor& compute_thread);

  void on(actor_address from, message::load) override;
  void on(actor_address from, message::run) override;
  void on(actor_address from, message::bucket_values reply) override;
  void on(actor_address from, message::pulled_rows reply) override;
  void on(actor_address from, message::collective_result result) override;
  void on(actor_address from, message::release released) override;
  void on(actor_address from, message::permit allowed) override;

  std::optional<awaited> waiting_for() const override;
  void show(actor_report& report) override;

  /// How many steps it has sent all its gradients for.
  std::uint64_t steps_done() const { return steps_done_; }

  /// Over its rows in the last of those, if that was in this generation.
  const loss_totals& last_totals() const { return last_totals_; }

 private:
  enum class state { idle, between_rounds, in_round, completed };

  void make_algorithm();
  bool may_begin() const;
  round_order order_for(const round_place& place) const;
  message::collective_call call_for(const operation& task);
  void begin_round();
  void advance();
  void start_exchange(std::size_t index);
  void push(message::push share);
  void start_compute();
  void compute();
  void end_round();

  const training_setup setup_;
  const std::uint32_t number_;
  const std::uint32_t group_;
  const timetable timetable_;
  executor& compute_thread_;
  std::unique_ptr<worker_algorithm> algorithm_;
  round_payloads payloads_;

  state state_ = state::idle;
  std::uint64_t round_;
  /// Rounds before this one may begin.
  std::uint64_t allowed_until_;
  std::uint64_t halt_round_ = no_round;
  /// None once the timetable is through.
  std::optional<round_place> place_;
  std::uint64_t steps_done_;
  /// With several groups, steps before this one may begin.
  std::uint64_t permitted_until_;
  /// A round whose release, with the verdict on a validation, must come before anything goes on.
  std::optional<std::uint64_t> verdict_round_;
  loss_totals last_totals_;

  const operation_list* operations_ = nullptr;
  operation_tracker progress_;
  /// For each bucket the operation that is fetching it, and for each lookup the one that is
  /// pulling.
  std::vector<std::size_t> fetches_;
  std::vector<std::size_t> pulls_;
  /// By subject, the operation that exchanges with other Workers.
  std::vector<std::size_t> exchanges_;
  round_order order_;
  /// The operations that the compute thread has been given, while `computing_`.
  std::vector<std::size_t> run_;
  bool computing_ = false;
  duration round_began_{};
  step_timer timer_;
};

}  // namespace troupe::internal
