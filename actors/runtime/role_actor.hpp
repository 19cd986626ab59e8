#pragma once

#include <atomic>
#include <caf/event_based_actor.hpp>
#include <memory>

#include "actors/runtime/actor_core.hpp"

namespace troupe::internal {

class role_actor;

/// One logic, on the mailbox and the timers of a `role_actor`.
class running_logic final : public actor_core, public std::enable_shared_from_this<running_logic> {
 public:
  running_logic(role_actor& host, std::shared_ptr<node> home, actor_address address,
                std::shared_ptr<actor_logic> logic);

  /// Any thread may call it. The logic handles nothing more, not even what is in the mailbox.
  void stop() { stopped_ = true; }
  bool is_stopped() const { return stopped_; }

  /// The logic's report, with the figures of its actor.
  actor_report report(std::size_t mailbox_depth);

  void offload(executor& where, std::function<void()> work, std::function<void()> then) override;
  void after(duration delay, std::function<void()> action) override;
  duration now() const override;

 private:
  role_actor& host_;
  std::atomic<bool> stopped_ = false;
};

/// The CAF actor of any role. It runs one logic at a time, and exits with its first, unless a
/// derived class keeps it for the next generation's. Its members are for the actor itself to call.
///
/// One class serves all roles, since each typed one costs seconds to compile. Its behavior has
/// the role's type all the same.
class role_actor : public caf::event_based_actor {
 public:
  role_actor(caf::actor_config& config, role kind) : event_based_actor(config), kind_(kind) {}

  const char* name() const override { return role_names[static_cast<std::size_t>(kind_)].data(); }

  void begin_logic(const std::shared_ptr<running_logic>& next);

  /// Does nothing if it no longer runs that one.
  void end_logic(const running_logic& stopped);

  /// Null between two logics.
  running_logic* running() const { return running_.get(); }

  /// Called after each message that may have changed the logic.
  virtual void acted() {}

  /// Adds the messages that did not pass through the logic.
  virtual void list(figure_list& /*figures*/) const {}

 protected:
  caf::behavior make_behavior() override;
  void on_exit() override;

  virtual void logic_began() {}

  /// The logic is still `running`.
  virtual void logic_ends() { quit(caf::exit_reason::user_shutdown); }

 private:
  role kind_;
  std::shared_ptr<running_logic> running_;
};

}  // namespace troupe::internal
