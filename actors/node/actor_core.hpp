#pragma once

#include <exception>
#include <memory>

#include "actors/node/awake_clock.hpp"
#include "actors/node/node.hpp"

namespace troupe::internal {

/// What every actor has, whatever its role: the generation filter, error handling, counters, and
/// the deadline on what it awaits. The CAF actor that derives from it adds mailbox and timers.
class actor_core : public actor_shell {
 public:
  void send(std::uint64_t generation, actor_address to, message::any body) final;
  duration awake() const final { return clock_.read(now()); }
  node_index here() const final { return home_->index(); }

 protected:
  actor_core(std::shared_ptr<node> home, actor_address address, std::shared_ptr<actor_logic> logic,
             duration started);

  /// Starts the logic and its ticks.
  void begin();

  /// Passes a message to the logic, unless it is of another generation.
  template <class Message>
  void dispatch(handler<Message>& receiver, std::uint64_t generation, actor_address from,
                Message body) {
    constexpr bool any_generation = requires {
      Message::any_generation;
    };
    if (!any_generation && generation != logic_->generation()) {
      ++record_.dropped;
      return;
    }
    ++record_.handled;
    active_ = true;
    guarded([&] { receiver.on(from, std::move(body)); });
  }

  /// Continues after offloaded work.
  void resume_with(const std::exception_ptr& thrown, const std::function<void()>& then);

  template <class Action>
  void guarded(Action action) {
    if (failed_)
      return;
    try {
      action();
    } catch (...) {
      fail(std::current_exception());
    }
  }

  void show_to_watcher() const {
    if (node_watcher* const watcher = home_->watcher())
      watcher->acted(address_, *logic_, record_);
  }

  /// The actor has ended, whether or not it was `dismissed`.
  void end(bool dismissed);

  const std::shared_ptr<actor_logic>& logic() const { return logic_; }

 private:
  void tick();
  void check_deadline();
  void fail(const std::exception_ptr& thrown);

  std::shared_ptr<node> home_;
  actor_address address_;
  std::shared_ptr<actor_logic> logic_;
  duration tick_interval_;
  awake_clock clock_;
  actor_record record_;
  duration last_active_{};
  /// Whether anything happened since the last tick. A flag keeps the clock off the hot path.
  bool active_ = true;
  bool failed_ = false;
};

}  // namespace troupe::internal
