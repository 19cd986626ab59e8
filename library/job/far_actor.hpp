#pragma once

#include <caf/actor_proxy.hpp>
#include <caf/mailbox_element.hpp>
#include <memory>

#include "messages/requests.hpp"

namespace troupe::internal {

class far_node;

/// Whom a proxy owes a reply. CAF's `response_promise` works only for a local actor.
struct asker {
  caf::strong_actor_ptr proxy;
  caf::strong_actor_ptr sender;
  caf::message_id id;
  caf::mailbox_element::forwarding_stack stages;

  /// Whether any actor is left to take the reply.
  bool is_waiting() const;
  void respond(caf::message reply);
};

/// What a handle to an actor of another process points to. Monitors and links attach to it as to
/// any actor, and hear when its node kills it.
class far_actor final : public caf::actor_proxy {
 public:
  far_actor(caf::actor_config& config, std::shared_ptr<far_node> home, actor_address address)
      : actor_proxy(config), home_(std::move(home)), address_(address) {}

  const char* name() const override {
    return role_names[static_cast<std::size_t>(address_.kind)].data();
  }

  using actor_proxy::enqueue;
  void enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* host) override;
  void kill_proxy(caf::execution_unit* host, caf::error reason) override;

 private:
  void take_exit(const caf::exit_msg& exit, bool has_sender);

  const std::shared_ptr<far_node> home_;
  const actor_address address_;
};

}  // namespace troupe::internal
