#pragma once

#include <map>
#include <memory>
#include <vector>

#include "actors/collective/pipeline.hpp"
#include "actors/node/actor_logic.hpp"

namespace troupe::internal {

/// Combines the third argument into the second, for a call that has a reducer of its own.
using call_reducer = std::function<void(call_id, std::span<std::byte>, std::span<const std::byte>)>;

/// One rank's end of the ring and the tree, of all ranks and of any group of them. Any number of
/// calls may be in flight.
class collective final : public logic_of<role::collective> {
 public:
  collective(std::uint64_t generation, neighbours seat, std::optional<duration> patience,
             collective_tuning tuning = {}, call_reducer reducer = {});

  void on(actor_address from, message::collective_call call) override;
  void on(actor_address from, message::chunk received) override;
  void on(actor_address from, message::credit received) override;

  std::optional<awaited> waiting_for() const override;

 private:
  struct call_state {
    actor_address caller;
    /// Empty for all ranks.
    std::vector<std::uint32_t> group;
    /// Null until this rank enters the call.
    std::unique_ptr<pipeline> work;
    /// From neighbours that entered it first. Their credit bounds these.
    std::vector<std::pair<std::uint32_t, message::chunk>> early;

    std::uint32_t position_of(std::uint32_t rank) const;
    std::uint32_t rank_at(std::uint32_t position) const;
  };

  pipeline_setup setup_for(const message::collective_call& call, const call_state& state);
  void take(call_state& call, std::uint32_t from, message::chunk received) const;
  void advance(call_id id, call_state& call);
  std::string place_of(call_id id) const;

  neighbours seat_;
  collective_tuning tuning_;
  call_reducer reducer_;
  std::map<call_id, call_state> calls_;
};

}  // namespace troupe::internal
