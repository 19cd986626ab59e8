#pragma once

#include <map>
#include <memory>
#include <vector>

#include "actors/collective/chunk_destinations.hpp"
#include "actors/collective/pipeline.hpp"
#include "actors/runtime/actor_logic.hpp"

namespace troupe::internal {

/// The program whose rank a Collective serves. A job's Collectives have none.
struct calling_program {
  /// Takes a call's result. The caller is a thread and no actor, so it has no mailbox for one.
  std::function<void(const message::collective_result&)> finish;
  /// For calls that have a reducer of their own: combines the third argument into the second.
  std::function<void(call_id, std::span<std::byte>, std::span<const std::byte>)> combine;
  /// `combine` may be slow, so it runs here, away from the thread that sends heartbeats.
  executor* reducer_thread = nullptr;
  /// Null if the node's links do not ask for them.
  std::shared_ptr<chunk_destinations> destinations;
};

/// One rank's end of the ring and the tree, of all ranks and of any group of them. Any number of
/// calls may be in flight.
class collective final : public logic_of<role::collective> {
 public:
  collective(std::uint64_t generation, neighbours own, std::optional<duration> wait_timeout,
             collective_tuning tuning = {}, calling_program program = {});
  ~collective() override;

  void on(actor_address from, message::collective_call call) override;
  void on(actor_address from, message::chunk received) override;
  void on(actor_address from, message::credit received) override;

  std::optional<awaited> waiting_for() const override;
  void show(actor_report& report) override;

 private:
  /// With the other end's rank.
  using traffic = std::pair<std::uint32_t, std::variant<message::chunk, message::credit>>;

  struct call_state {
    actor_address caller;
    /// Empty for all ranks.
    std::vector<std::uint32_t> group;
    /// Null until this rank enters the call.
    std::unique_ptr<pipeline> work;
    /// What came before that, or while `work` was offloaded. The neighbours' credit bounds it.
    std::vector<traffic> inbox;
    /// Whether `work` is on the reducer's thread, and what it has sent from there.
    bool is_offloaded = false;
    std::vector<traffic> outbox;
    bool has_destination = false;

    bool takes_traffic() const { return work && !is_offloaded; }
    std::uint32_t position_of(std::uint32_t rank) const;
    std::uint32_t rank_at(std::uint32_t position) const;
  };

  pipeline_setup setup_for(const message::collective_call& call, call_state& state);
  void announce_destination(call_state& state);
  void take(call_state& call, std::uint32_t from, message::chunk&& received) const;
  static void take(call_state& call, std::uint32_t from, message::credit received);
  void advance(call_id id, call_state& call, bool has_new_data = false);
  void advance_offloaded(call_id id, call_state& call);
  void finish_if_done(call_id id, call_state& call);
  std::string describe_call(call_id id) const;

  neighbours own_;
  collective_tuning tuning_;
  calling_program program_;
  std::map<call_id, call_state> calls_;
};

}  // namespace troupe::internal
