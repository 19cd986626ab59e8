#pragma once

#include <map>

#include "actors/tracker/tracker.hpp"
#include "library/ranks/rank_assignment.hpp"
#include "library/ranks/world_recorder.hpp"

namespace troupe::internal {

/// The cluster of a world: the Tracker's node, and a seat for each rank.
cluster_spec cluster_of(const communicator_options& options, std::uint32_t ranks);

/// The Tracker of a program's ranks. A rank cannot move, so after a loss all must join again.
class world_tracker final : public tracker {
 public:
  using closing_handler = std::function<void(const message::shut_down&)>;

  world_tracker(cluster_spec cluster, std::shared_ptr<seating> seats,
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
  struct inquiry {
    message::call_stalled call;
    std::uint32_t asker = 0;
    std::set<std::uint32_t> unanswered;
    std::set<std::uint32_t> absent;
  };

  std::set<node_index> deal() override;
  void recover(node_index lost, const std::string& cause) override;
  void send_farewell(node_index node, const message::shut_down& farewell) override;
  std::string name_of(const std::vector<node_index>& nodes) const override;

  std::uint32_t rank_at(node_index seat) const;
  void serve(std::vector<node_index> nodes, std::function<message::served()> work);

  const std::shared_ptr<seating> seats_;
  const std::shared_ptr<world_recorder> records_;
  const world_events events_;
  const closing_handler on_closed_;

  // Of the live generation, by rank.
  std::vector<node_index> hosts_;
  /// How many calls each channel had.
  std::map<std::uint32_t, std::map<std::uint64_t, std::uint64_t>> leavers_;
  std::map<std::uint32_t, message::save_state> unsaved_;
  std::optional<inquiry> inquiry_;
};

}  // namespace troupe::internal
