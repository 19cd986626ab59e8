#pragma once

#include <deque>
#include <set>

#include "actors/barrier/quorum.hpp"
#include "actors/node/actor_logic.hpp"
#include "config/job.hpp"

namespace troupe::internal {

struct barrier_settings {
  std::uint32_t workers = 1;
  std::uint32_t servers = 1;
  starting_point start;
  /// The job's steps, and those with the rounds of the validation and test sets.
  std::uint64_t steps = 0;
  std::uint64_t rounds = 0;
  period checkpoint;
  period report;
  duration step_timeout{};
  std::uint64_t validation_batches = 0;
  /// None if the Stubs sample no load.
  std::optional<balance_check> balance;
};

/// Hears every round. It pours the Servers, releases the Workers, names who is missing, reports
/// progress, judges the sparse load, and fixes the future steps at which all checkpoint or halt.
class barrier final : public logic_of<role::barrier> {
 public:
  barrier(std::uint64_t generation, barrier_settings settings);

  void on(actor_address from, message::run) override;
  void on(actor_address from, message::arrive arrival) override;
  void on(actor_address from, message::complete completion) override;
  void on(actor_address from, message::poured answer) override;
  void on(actor_address from, message::wind_down) override;
  void on(actor_address from, message::committed commit) override;
  void on(actor_address from, message::load_sample sample) override;

  void tick() override;
  std::optional<awaited> waiting_for() const override;

  /// How many steps every Server has applied.
  std::uint64_t steps_done() const { return steps_done_; }

 private:
  struct pouring_round {
    full_round round;
    std::set<std::uint32_t> awaited_servers;
  };

  void begin();
  void advance();
  /// Returns whether the round may be poured.
  bool order_checkpoints(std::uint64_t round);
  bool checkpoint_due(std::uint64_t step) const;
  void pour(const full_round& round);
  void release(const full_round& round);
  void step_done(std::uint64_t step, const loss_totals& totals);
  void save(std::uint64_t step);
  bool is_validation(std::uint64_t round) const {
    return round < settings_.steps + settings_.validation_batches;
  }
  evaluations results() const;
  std::string name_round(std::uint64_t round) const;

  /// The step at which this generation's training ends.
  std::uint64_t last_step() const { return std::min(settings_.steps, halt_round_); }

  barrier_settings settings_;
  quorum quorum_;
  /// The first step of which it is not yet decided whether it gets a checkpoint.
  std::uint64_t undecided_step_;
  std::uint64_t steps_done_ = settings_.start.step;
  std::deque<pouring_round> pouring_;
  /// Checkpoints that are ordered and not yet committed.
  std::set<std::uint64_t> saving_;
  /// The oldest of them that training has passed, and since when.
  std::optional<std::pair<std::uint64_t, duration>> overdue_;
  bool winding_down_ = false;
  std::uint64_t halt_round_ = no_round;
  bool ended_ = false;
  message::complete totals_;
  auc_tally validation_ranking_;
  auc_tally test_ranking_;

  std::optional<duration> began_;
  duration last_checkpoint_{};
  std::optional<duration> last_report_;
  loss_totals unreported_;
};

}  // namespace troupe::internal
