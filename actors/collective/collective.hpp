#pragma once

#include <map>
#include <memory>
#include <vector>

#include "actors/collective/pipeline.hpp"
#include "actors/node/actor_logic.hpp"

namespace troupe::internal {

/// One rank's end of the ring and the tree. Any number of calls may be in flight.
class collective final : public logic_of<role::collective> {
 public:
  collective(std::uint64_t generation, neighbours seat, std::optional<duration> patience,
             collective_tuning tuning = {});

  void on(actor_address from, message::collective_call call) override;
  void on(actor_address from, message::chunk received) override;
  void on(actor_address from, message::credit received) override;

  std::optional<awaited> waiting_for() const override;

 private:
  struct call_state {
    actor_address caller;
    /// Null until this rank enters the call.
    std::unique_ptr<pipeline> work;
    /// From neighbours that entered it first. Their credit bounds these.
    std::vector<std::pair<std::uint32_t, message::chunk>> early;
  };

  void advance(call_id id, call_state& call);

  neighbours seat_;
  collective_tuning tuning_;
  std::map<call_id, call_state> calls_;
};

}  // namespace troupe::internal
