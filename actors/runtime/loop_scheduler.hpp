#pragma once

#include <atomic>
#include <caf/detail/thread_safe_actor_clock.hpp>
#include <caf/execution_unit.hpp>
#include <caf/io/network/multiplexer.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "actors/runtime/polled_source.hpp"
#include "actors/runtime/thread_executors.hpp"

namespace troupe::internal {

/// A CAF scheduler that runs all actors and CAF's socket multiplexer as one event loop.
///
/// The loop has no thread of its own: whoever holds its mutex turns it. While a job runs, that is a
/// compute thread between two tasks, so a message goes from a kernel to the socket, and from the
/// socket to the next kernel, without waking anyone. A standby thread takes over when the compute
/// threads are asleep or stay in one task for long, and then blocks in the multiplexer.
class loop_scheduler final : public caf::scheduler::abstract_coordinator,
                             public shared_loop,
                             private caf::execution_unit {
 public:
  explicit loop_scheduler(caf::actor_system& system);

  /// Starts the timer and the standby thread. The middleman must have been told to start no thread.
  void open(caf::io::network::multiplexer& multiplexer);

  /// Stops the standby thread, and leaves the multiplexer to the calling thread.
  void close();

  void enqueue(caf::resumable* job) override;
  caf::actor_clock& clock() noexcept override { return clock_; }

  /// Only the thread that turns the loop may call these two, and not from within a source.
  void add_source(polled_source& source) { sources_.push_back(&source); }
  void remove_source(polled_source& source) { std::erase(sources_, &source); }

  /// Has the sources flushed soon. Any thread may call it.
  void wake();

  turn_result try_turn(std::chrono::steady_clock::time_point now) override;
  bool has_work() const override { return has_work_.load(std::memory_order_relaxed); }
  void begin_polling() override;
  void end_polling() override;

 private:
  class multiplexer_owner;

  void start() override;
  void stop() override;
  void exec_later(caf::resumable* job) override { enqueue(job); }

  void announce_work(std::unique_lock<std::mutex> queue_lock);
  void stand_by();
  void wait_while_polled();
  void block_for_events();
  /// Returns how many rounds it ran, after each of which the sources were flushed.
  int run_actors();

  caf::detail::thread_safe_actor_clock clock_;
  caf::io::network::multiplexer* multiplexer_ = nullptr;

  std::mutex loop_mutex_;
  std::vector<caf::resumable*> running_;
  std::vector<polled_source*> sources_;
  std::chrono::steady_clock::time_point multiplexer_due_;

  std::mutex queue_mutex_;
  std::vector<caf::resumable*> queue_;
  /// Whether there is a job or a call of `wake` to see to. It may be read without the lock.
  std::atomic<bool> has_work_ = false;
  bool standby_blocked_ = false;

  std::mutex pollers_mutex_;
  std::condition_variable pollers_gone_;
  int pollers_ = 0;
  std::atomic<bool> closing_ = false;
  /// Set whenever a compute thread tries to turn the loop.
  std::atomic<bool> wanted_ = false;

  std::thread standby_;
  std::thread timer_;
};

}  // namespace troupe::internal
