#include "actors/runtime/role_actor.hpp"

#include <caf/actor_system.hpp>
#include <caf/send.hpp>

#include "actors/runtime/typed_actor.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {

running_logic::running_logic(role_actor& host, std::shared_ptr<node> home, actor_address address,
                             std::shared_ptr<actor_logic> logic)
    : actor_core(std::move(home), address, std::move(logic), host.clock().now().time_since_epoch()),
      host_(host) {}

actor_report running_logic::report(std::size_t mailbox_depth) {
  actor_report shown = actor_core::report(mailbox_depth);
  host_.list(shown.figures);
  return shown;
}

void running_logic::offload(executor& where, std::function<void()> work,
                            std::function<void()> then) {
  expect_work();
  where.submit([actor = caf::actor(&host_), self = shared_from_this(), keep_alive = logic(),
                work = std::move(work), then = std::move(then)]() mutable {
    std::exception_ptr thrown = self->run_work(work);
    // The work's buffers are released before anyone is told that it is done.
    work = nullptr;
    caf::anon_send(actor, continuation{[self = std::move(self), thrown = std::move(thrown),
                                        then = std::move(then)] {
                     if (!self->is_stopped())
                       self->resume_with(thrown, then);
                   }});
  });
}

void running_logic::after(duration delay, std::function<void()> action) {
  host_.delayed_send(caf::actor(&host_), delay,
                     continuation{[weak = weak_from_this(), action = std::move(action)] {
                       if (const auto self = weak.lock(); self && !self->is_stopped())
                         self->guarded(action);
                     }});
}

duration running_logic::now() const {
  return host_.clock().now().time_since_epoch();
}

void role_actor::begin_logic(const std::shared_ptr<running_logic>& next) {
  // When an actor moves between two nodes of one process, either of them may lag.
  if (running_ && running_->logic()->generation() > next->logic()->generation()) {
    next->stop();
    next->end(true);
    return;
  }
  if (running_)
    end_logic(*running_);
  running_ = next;
  running_->begin();
  logic_began();
}

void role_actor::end_logic(const running_logic& stopped) {
  if (running_.get() != &stopped)
    return;
  running_->stop();
  logic_ends();
  std::exchange(running_, nullptr)->end(true);
}

caf::behavior role_actor::make_behavior() {
  // CAF's defaults would answer a stray message with an error, and die of a stray error.
  set_default_handler([](caf::scheduled_actor*, caf::message_view&) {
    return caf::result<caf::message>{caf::delegated<caf::message>{}};
  });
  set_error_handler([](caf::scheduled_actor*, caf::error&) {});
  set_down_handler([](caf::scheduled_actor*, caf::down_msg&) {});
  return typed_behavior_of(*this, kind_);
}

void role_actor::on_exit() {
  if (const auto last = std::exchange(running_, nullptr))
    last->end(last->is_stopped());
}

}  // namespace troupe::internal
