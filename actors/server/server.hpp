#pragma once

#include <map>
#include <mutex>

#include "actors/runtime/actor_logic.hpp"
#include "actors/runtime/training_setup.hpp"
#include "actors/server/lookup_state.hpp"
#include "actors/server/replica.hpp"
#include "actors/server/server_storage.hpp"
#include "actors/server/slice_state.hpp"

namespace troupe::internal {

/// Owns slices of the parameters and shards of the sparse tables, with all their optimizer state,
/// whichever road gradients take, for all worker groups of its server group.
class server final : public logic_of<role::server> {
 public:
  /// `number` counts through all groups.
  server(training_setup setup, std::uint32_t number, executor& compute_thread, executor& storage);

  void on(actor_address from, message::load) override;
  void on(actor_address from, message::put creation) override;
  void on(actor_address from, message::get request) override;
  void on(actor_address from, message::update share) override;
  void on(actor_address from, message::get_rows request) override;
  void on(actor_address from, message::update_rows share) override;
  void on(actor_address from, message::pour order) override;
  void on(actor_address from, message::measure_gradient order) override;
  void on(actor_address from, message::save order) override;
  void on(actor_address from, message::sync_slice change) override;
  void on(actor_address from, message::synced_slice reply) override;
  void on(actor_address from, message::sync_rows changes) override;
  void on(actor_address from, message::synced_rows reply) override;
  void on(actor_address from, message::flush) override;

  std::optional<awaited> waiting_for() const override;
  void show(actor_report& report) override;

  /// Null until the slice is loaded, and while it is being updated.
  const slice_version* slice_at_rest(std::uint32_t index) const;

 private:
  /// A group and one of its steps.
  using group_step = std::pair<std::uint32_t, std::uint64_t>;

  /// What the Barrier's pour, if it has come, says of a step.
  struct step_terms {
    bool may_apply = false;
    std::optional<std::uint32_t> contributors;
    double norm = 0;
  };

  struct synced_slice_state {
    sync_cycle cycle;
    slice_replica replica;
    /// The master's answer, until no update is out.
    std::optional<payload> answer;
    /// Only on the master.
    payload global;
  };

  // server.cpp
  slice_state& find(std::uint32_t index);
  step_terms terms_of(group_step step) const;
  step_factors factors_of(group_step step, const step_terms& terms) const;
  void answer(std::uint32_t index);
  void update_if_ready(std::uint32_t index);
  void finish_update(std::uint32_t index, slice_version next);
  void read_rows(std::uint32_t lookup);
  void update_rows_if_ready(std::uint32_t lookup);
  void confirm_pours();
  void size_tables();

  // weighing.cpp
  void weigh_what_is_whole();
  void weigh(group_step step);

  // saving.cpp
  void pin(std::uint32_t index);
  void pin_rows(std::uint32_t lookup, std::uint64_t version);
  void write_if_whole(std::uint64_t version);

  // syncing.cpp
  server_at master_in(std::uint32_t server_group) const;
  server_at master_of_rows() const;
  float sync_scale() const;
  void note_step(std::uint64_t step);
  void sync(std::uint32_t index);
  void sync_rows(std::uint32_t lookup);
  void confirm_flush();

  const training_setup setup_;
  const std::uint32_t number_;
  executor& compute_thread_;
  executor& storage_;
  const timetable first_group_;
  group_steps first_steps_;
  std::map<std::uint32_t, slice_state> slices_;
  /// By lookup.
  std::vector<lookup_state> lookups_;
  std::vector<lookup_tables> tables_;
  /// As the compute thread last found them.
  std::mutex sizes_mutex_;
  figure_list table_sizes_;
  /// The steps that are poured, but not yet applied everywhere.
  std::map<group_step, message::pour> pours_;
  std::vector<group_step> unweighed_;
  /// For each version to be saved, what has reached it.
  std::map<std::uint64_t, pinned_version> pinned_;

  // These are empty unless there are several server groups.
  std::map<std::uint32_t, synced_slice_state> synced_slices_;
  std::vector<sync_cycle> row_cycles_;
  bool warming_up_;
  bool flushing_ = false;
};

}  // namespace troupe::internal
