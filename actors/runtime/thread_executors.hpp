#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>

#include "actors/runtime/executor.hpp"

namespace troupe::internal {

/// An event loop that compute threads may turn themselves, which saves waking another thread.
class shared_loop {
 public:
  virtual ~shared_loop() = default;

  enum class turn_result { worked, found_nothing, taken_by_another };

  /// Handles what is ready, without blocking, unless another thread is doing so.
  virtual turn_result try_turn(std::chrono::steady_clock::time_point now) = 0;

  /// Whether actors or links have work that is known without polling.
  virtual bool has_work() const = 0;

  /// The loop in whose turn the caller is running, or null.
  static const shared_loop* turned_by_this_thread() { return turning; }

  /// Between these two, the calling thread calls `try_turn` often.
  virtual void begin_polling() = 0;
  virtual void end_polling() = 0;

  /// Turns it until nothing is left to do at once, but only so often.
  void turn_while_busy();

  /// Turns it until `ready`, and returns true; or until nothing has happened for a moment.
  bool turn_until(const std::function<bool()>& ready);

 protected:
  static inline thread_local const shared_loop* turning = nullptr;
};

/// Executors that each have a thread.
class thread_executors final : public executors {
 public:
  /// Compute threads turn `loop` between their tasks, if there is one.
  explicit thread_executors(shared_loop* loop = nullptr);

  /// Waits for the running tasks, and drops the rest.
  ~thread_executors() override;

  executor& compute_thread(std::size_t index) override;
  executor& storage() override;
  executor& lease() override;

 private:
  class task_thread;

  shared_loop* loop_;
  std::mutex mutex_;
  std::deque<std::unique_ptr<task_thread>> compute_threads_;
  std::unique_ptr<task_thread> storage_;
  /// A program's ranks need none.
  std::unique_ptr<task_thread> lease_;
};

}  // namespace troupe::internal
