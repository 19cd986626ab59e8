#include "actors/runtime/typed_actor.hpp"

#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_behavior.hpp>

#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/inspection.hpp"
#include "actors/runtime/role_actor.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {
namespace {

template <role Role>
void handle_mail(role_actor& actor, mail<Role>& received) {
  running_logic* const running = actor.running();
  if (running == nullptr || running->is_stopped())
    return;
  std::visit(
      [&]<class Message>(Message& body) {
        running->dispatch<Message>(static_cast<logic_of<Role>&>(*running->logic()),
                                   received.generation, received.from, body);
      },
      received.body);
  actor.acted();
}

template <role Role>
caf::behavior behavior_as(role_actor& actor) {
  typename actor_of<Role>::behavior_type typed{[&actor](mail<Role>& received) {
                                                 handle_mail(actor, received);
                                                 // For a handler that returns nothing, CAF would
                                                 // make a promise and an empty reply.
                                                 return caf::delegated<void>{};
                                               },
                                               [&actor](continuation& next) {
                                                 next.action();
                                                 actor.acted();
                                               }};
  return std::move(typed.unbox());
}

/// Inlined, CAF's code would be compiled again for each kind of message.
template <role Role>
[[gnu::noinline]] void send_mail(const caf::actor& actor, mail<Role>&& typed) {
  caf::anon_send(actor, std::move(typed));
}

/// Sends are checked when compiling, so only a broken peer's message is none of `Messages`.
template <role Role, class... Messages>
void deliver_if_accepted(const caf::actor& actor, envelope& received,
                         message_list<Messages...> /*list*/) {
  const auto send_if = [&]<class Message>(Message* found) {
    if (found != nullptr)
      send_mail<Role>(actor, {received.generation, received.from, std::move(*found)});
    return found != nullptr;
  };
  static_cast<void>((send_if(std::get_if<message::kind<Messages>>(&received.body)) || ...));
}

template <role Role>
void deliver_as(const caf::actor& actor, envelope& received) {
  deliver_if_accepted<Role>(actor, received, typename message::accepted_by<Role>::list{});
}

struct typed_parts {
  caf::behavior (*behavior)(role_actor&);
  void (*deliver)(const caf::actor&, envelope&);
};

template <std::size_t... Roles>
constexpr auto parts_of_all(std::index_sequence<Roles...> /*all*/) {
  return std::array{typed_parts{&behavior_as<static_cast<role>(Roles)>,
                                &deliver_as<static_cast<role>(Roles)>}...};
}

const typed_parts& parts_of(role kind) {
  static constexpr auto all = parts_of_all(std::make_index_sequence<role_names.size()>{});
  return all.at(static_cast<std::size_t>(kind));
}

class typed_handle final : public local_actor {
 public:
  typed_handle(caf::actor handle, std::shared_ptr<node> home, actor_address address,
               std::shared_ptr<actor_logic> logic)
      : handle_(std::move(handle)),
        actor_(static_cast<role_actor*>(caf::actor_cast<caf::abstract_actor*>(handle_))),
        parts_(parts_of(address.kind)),
        logic_(
            std::make_shared<running_logic>(*actor_, std::move(home), address, std::move(logic))) {
    caf::anon_send(handle_,
                   continuation{[actor = actor_, next = logic_] { actor->begin_logic(next); }});
  }

  void deliver(envelope&& received) override { parts_.deliver(handle_, received); }

  void inspect(std::shared_ptr<inspection> report) override {
    caf::anon_send(handle_,
                   continuation{[actor = actor_, logic = logic_, report = std::move(report)] {
                     if (!logic->is_stopped())
                       report->add(logic->report(actor->mailbox().size()));
                   }});
  }

  void stop() override {
    logic_->stop();
    caf::anon_send(handle_,
                   continuation{[actor = actor_, logic = logic_] { actor->end_logic(*logic); }});
  }

 private:
  caf::actor handle_;
  role_actor* actor_;
  typed_parts parts_;
  std::shared_ptr<running_logic> logic_;
};

}  // namespace

caf::behavior typed_behavior_of(role_actor& actor, role kind) {
  return parts_of(kind).behavior(actor);
}

std::shared_ptr<local_actor> run_in_typed_actor(caf::actor_system& system, lasting_actors* lasting,
                                                std::shared_ptr<node> home, actor_address address,
                                                std::shared_ptr<actor_logic> logic) {
  const caf_logger_guard logger;
  caf::actor handle = lasting == nullptr ? caf::actor() : lasting->actor_for(address);
  if (!handle)
    handle = system.spawn<role_actor>(address.kind);
  return std::make_shared<typed_handle>(std::move(handle), std::move(home), address,
                                        std::move(logic));
}

}  // namespace troupe::internal
