#pragma once

#include <map>

#include "actors/tracker/tracker.hpp"
#include "library/ranks/rank_assignment.hpp"
#include "library/ranks/world_recorder.hpp"

namespace troupe::internal {

/// The cluster of a world: the Tracker's node, and one for each rank.
cluster_spec cluster_of(const communicator_options& options, std::uint32_t ranks);

/// The Tracker of a program's ranks. A rank cannot move, so after a loss all must join again.
class world_tracker final : public tracker {
 public:
  using closing_handler = std::function<void(const message::shut_down&)>;

  world_tracker(const communicator_options& options, std::shared_ptr<rank_assignment> assignment,
                const std::shared_ptr<world_recorder>& records, executor& storage,
                world_events events = {}, closing_handler on_closed = {});

  using tracker::on;
  void on(actor_address from, message::join request) override;
  void on(actor_address from, message::give_up order) override;
  void on(actor_address from, message::stop request) override;
  void on(actor_address from, message::call_stalled call) override;
  void on(actor_address from, message::calls_made answer) override;
  void on(actor_address from, message::leaving notice) override;
  void on(actor_address from, message::print_line line) override;
  void on(actor_address from, message::save_state part) override;
  void on(actor_address from, message::load_state request) override;

 private:
  /// Finds out who has not entered a call that has missed its deadline.
  struct stall_query {
    message::call_stalled call;
    std::uint32_t caller = 0;
    std::set<std::uint32_t> unanswered;
    std::set<std::uint32_t> absent;
  };

  std::set<node_index> place_generation() override;
  void recover(node_index lost, const std::string& cause) override;
  void send_shut_down(node_index node, const message::shut_down& order) override;
  std::string name_of(const std::vector<node_index>& nodes) const override;

  std::uint32_t rank_at(node_index node) const;
  void serve(std::vector<node_index> nodes, std::function<message::served()> work);

  const std::shared_ptr<rank_assignment> assignment_;
  const std::shared_ptr<world_recorder> records_;
  const world_events events_;
  const closing_handler on_closed_;

  // Of the live generation, by rank.
  std::vector<node_index> hosts_;
  /// How many calls each channel had.
  std::map<std::uint32_t, std::map<std::uint64_t, std::uint64_t>> calls_at_leaving_;
  std::map<std::uint32_t, message::save_state> unsaved_;
  std::optional<stall_query> stall_;
};

}  // namespace troupe::internal
