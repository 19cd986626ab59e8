#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "actors/runtime/executor.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::internal::simulation {

/// A simulated thread whose task may wait for simulated time in its middle, while the world goes
/// on. Tasks need a real thread for their stack. That and the world's take turns, so a seed still
/// decides everything.
class blocking_thread final : public executor {
 public:
  blocking_thread(world& around, std::shared_ptr<process> owner, duration longest_delay);
  ~blocking_thread() override;

  void submit(std::function<void()> task) override;

  /// For a process that has died. A task that waits runs to its end, and no other begins.
  void end();

  /// That of the calling task, or null.
  static blocking_thread* current() { return running; }

  /// For its own task. It returns early once the process has died.
  void sleep(duration length);

 private:
  enum class turn { world, task };

  void schedule_next();
  void resume();
  void pass_turn(turn to);
  void run_tasks();

  static inline thread_local blocking_thread* running = nullptr;

  world& world_;
  const std::shared_ptr<channel> events_;
  const duration longest_delay_;
  /// The first is running, asleep or scheduled.
  std::deque<std::function<void()>> tasks_;
  bool is_asleep_ = false;
  bool has_ended_ = false;

  std::mutex mutex_;
  std::condition_variable turned_;
  turn turn_ = turn::world;
  std::thread thread_;
};

}  // namespace troupe::internal::simulation
