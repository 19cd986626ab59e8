#pragma once

#include <exception>
#include <memory>

#include "actors/runtime/actor_meter.hpp"
#include "actors/runtime/awake_clock.hpp"
#include "actors/runtime/log.hpp"
#include "actors/runtime/node.hpp"
#include "messages/message_facts.hpp"

namespace troupe::internal {

/// What every actor has, whatever its role: the generation filter, error handling, counters, and
/// the deadline on what it awaits. There is one for each logic. A `role_actor` gives it a mailbox
/// and timers.
class actor_core : public actor_context {
 public:
  actor_core(const actor_core&) = delete;
  actor_core& operator=(const actor_core&) = delete;
  ~actor_core() override;

  void send(std::uint64_t generation, actor_address to, message::any&& body) final;
  duration awake() const final { return clock_.read(now()); }
  node_index here() const final { return home_->index(); }
  bool is_timed() const final { return timed_; }
  bool is_traced() const final { return trace_->is_on(); }
  void trace_work(std::string_view name, duration start, duration end) final;

  /// Starts the logic and its ticks.
  void begin();

  /// Passes a message to the logic, unless it is of another generation. It moves from `body`.
  template <class Message>
  void dispatch(handler<Message>& receiver, std::uint64_t generation, actor_address from,
                Message& body) {
    constexpr bool any_generation = requires {
      Message::any_generation;
    };
    if (!any_generation && generation != logic_->generation()) {
      ++record_.dropped;
      return;
    }
    ++record_.handled;
    constexpr std::size_t kind = message::kind<Message>;
    meter_.of(kind).received_bytes += payload_bytes(body);
    const timing began = begin_timing(kind);
    guarded([&] { receiver.on(from, std::move(body)); });
    count_handled(kind, began);
  }

  actor_report report(std::size_t mailbox_depth);

  /// The logic has ended. Unless its node has `stopped` it, that is a fault.
  void end(bool stopped);

  const std::shared_ptr<actor_logic>& logic() const { return logic_; }
  const actor_record& record() const { return record_; }

 protected:
  actor_core(std::shared_ptr<node> home, actor_address address, std::shared_ptr<actor_logic> logic,
             duration started);

  /// To be called in the actor, before it offloads work.
  void expect_work() { ++unfinished_work_; }

  /// Any thread may call it. Returns what the work threw.
  std::exception_ptr run_work(const std::function<void()>& work);

  /// Continues after offloaded work.
  void resume_with(const std::exception_ptr& thrown, const std::function<void()>& then);

  template <class Action>
  void guarded(Action action) {
    if (failed_)
      return;
    const log_origin origin(node_name_, address_);
    try {
      action();
    } catch (...) {
      fail(std::current_exception());
    }
  }

 private:
  struct timing {
    duration start{};
    /// As in `actor_meter`.
    unsigned weight = 0;
  };

  duration read_clock() const { return timed_ ? now() : duration{}; }
  timing begin_timing(std::size_t kind);
  void count_handled(std::size_t kind, timing began);
  void schedule_tick();
  void tick();
  void update_wait();
  void check_deadline();
  void fail(const std::exception_ptr& thrown);

  std::shared_ptr<node> home_;
  actor_address address_;
  std::shared_ptr<actor_logic> logic_;
  duration tick_interval_;
  awake_clock clock_;
  const std::string node_name_;
  const bool timed_;
  const std::shared_ptr<trace_buffer> trace_;
  actor_record record_;
  actor_meter meter_;
  std::size_t unfinished_work_ = 0;
  std::optional<awaited> wait_;
  duration waiting_since_{};
  duration last_active_{};
  /// Whether anything happened since the last `update_wait`.
  bool active_ = true;
  bool failed_ = false;
};

}  // namespace troupe::internal
