#include "actors/runtime/thread_executors.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <string>
#include <thread>
#include <utility>

#include "config/resources.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// How long a compute thread without work keeps polling. A reply that is due within a step comes
/// sooner than this, and going to sleep would cost two wake-ups.
constexpr auto polling_window = std::chrono::milliseconds(2);

/// Bounds the turns between two tasks, so that steady traffic cannot starve compute.
constexpr int most_turns_between_tasks = 16;

/// Reading the clock costs about as much as a turn that finds nothing.
constexpr unsigned turns_for_each_clock_reading = 8;

bool polling_is_affordable(quota_watch::time_point now) {
  // Never destroyed: compute threads may still poll while the process exits.
  static auto* const quota = new quota_watch(cgroup(), now);
  return !quota->is_tight(now);
}

/// Decides how long a thread that waits may spin before it offers its core to others. A yield is a
/// system call, and delays the reply. But where threads outnumber cores, the peer that we wait for
/// may need this very core. A yield that is slow to return shows that someone did.
class spin_allowance {
 public:
  std::chrono::nanoseconds length() const { return length_; }

  /// Returns the time afterwards.
  std::chrono::steady_clock::time_point yield() {
    const auto before = std::chrono::steady_clock::now();
    std::this_thread::yield();
    const auto after = std::chrono::steady_clock::now();
    length_ = after - before > longest_lone_yield ? std::chrono::nanoseconds{}
                                                  : std::min(length_ + growth, longest_spin);
    return after;
  }

 private:
  static constexpr std::chrono::nanoseconds longest_lone_yield = std::chrono::microseconds(2);
  static constexpr std::chrono::nanoseconds growth = std::chrono::microseconds(1);
  static constexpr std::chrono::nanoseconds longest_spin = std::chrono::microseconds(200);

  std::chrono::nanoseconds length_{};
};

}  // namespace

void shared_loop::turn_while_busy() {
  for (int turn = 0; turn < most_turns_between_tasks &&
                     try_turn(std::chrono::steady_clock::now()) == turn_result::worked;
       ++turn) {
  }
}

bool shared_loop::turn_until(const std::function<bool()>& ready) {
  static thread_local spin_allowance spin;
  auto now = std::chrono::steady_clock::now();
  const auto window = polling_is_affordable(now) ? polling_window : std::chrono::milliseconds(0);
  auto last_work = now;
  auto spinning_since = now;
  bool has_worked = false;
  for (unsigned turn = 1; !ready(); ++turn) {
    const turn_result result = try_turn(now);
    has_worked = has_worked || result == turn_result::worked;
    const bool may_go_on =
        result == turn_result::worked ||
        (result == turn_result::found_nothing && spin.length().count() > 0 && window.count() > 0);
    if (may_go_on && turn % turns_for_each_clock_reading != 0)
      continue;
    now = std::chrono::steady_clock::now();
    if (std::exchange(has_worked, false))
      last_work = spinning_since = now;
    if (result == turn_result::worked)
      continue;
    if (now - last_work >= window)
      return false;
    if (result == turn_result::taken_by_another || now - spinning_since >= spin.length())
      spinning_since = now = spin.yield();
  }
  return true;
}

class thread_executors::task_thread final : public executor {
 public:
  task_thread(const std::string& name, shared_loop* loop)
      : loop_(loop), thread_([this] { run(); }) {
    ::pthread_setname_np(thread_.native_handle(), name.c_str());
  }

  ~task_thread() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

  void submit(std::function<void()> task) override {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
      has_tasks_ = true;
    }
    wake_.notify_one();
  }

 private:
  void run() {
    unbind_from_openmp_place();
    while (sleep_until_needed()) {
      if (loop_ != nullptr)
        loop_->begin_polling();
      while (const auto task = take()) {
        task();
        if (loop_ != nullptr)
          turn_until_next_task();
      }
      if (loop_ != nullptr)
        loop_->end_polling();
    }
  }

  bool sleep_until_needed() {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    return !stopping_;
  }

  std::function<void()> take() {
    const std::lock_guard lock(mutex_);
    if (stopping_ || tasks_.empty())
      return nullptr;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    has_tasks_ = !tasks_.empty();
    return task;
  }

  void turn_until_next_task() {
    // What the task made leaves now, even if another task is waiting.
    loop_->turn_while_busy();
    loop_->turn_until([this] { return has_tasks_ || stopping_; });
  }

  shared_loop* loop_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<bool> has_tasks_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

thread_executors::thread_executors(shared_loop* loop)
    : loop_(loop), storage_(std::make_unique<task_thread>("troupe.storage", nullptr)) {}

thread_executors::~thread_executors() = default;

executor& thread_executors::compute_thread(std::size_t index) {
  const std::lock_guard lock(mutex_);
  while (compute_threads_.size() <= index)
    compute_threads_.push_back(std::make_unique<task_thread>("troupe.compute", loop_));
  return *compute_threads_[index];
}

executor& thread_executors::storage() {
  return *storage_;
}

executor& thread_executors::lease() {
  const std::lock_guard lock(mutex_);
  if (!lease_)
    lease_ = std::make_unique<task_thread>("troupe.lease", nullptr);
  return *lease_;
}

}  // namespace troupe::internal
