#pragma once

#include <utility>

#include "actors/runtime/actor_logic.hpp"

namespace troupe::internal {

/// Lets a member of an actor's logic send messages, offload work and read the clock in the actor's
/// name. It may be made before the logic is attached to its context, but not used.
class actor_self {
 public:
  explicit actor_self(actor_logic& logic) : logic_(&logic) {}

  template <role Role, class Message>
  requires accepts<Role, Message>
  void post(typed_address<Role> to, Message body) const { logic_->post(to, std::move(body)); }

  actor_context& context() const { return logic_->context(); }

 private:
  actor_logic* logic_;
};

}  // namespace troupe::internal
