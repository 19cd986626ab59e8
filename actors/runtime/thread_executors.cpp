#include "actors/runtime/thread_executors.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <string>
#include <thread>

#include "config/resources.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// How long a compute thread without work keeps polling. A reply that is due within a step comes
/// sooner than this, and going to sleep would cost two wake-ups.
constexpr auto polling_window = std::chrono::milliseconds(2);

/// Bounds the turns between two tasks, so that steady traffic cannot starve compute.
constexpr int most_turns_between_tasks = 16;

bool polling_is_affordable(quota_watch::time_point now) {
  // Never destroyed: compute threads may still poll while the process exits.
  static auto* const quota = new quota_watch(cgroup(), now);
  return !quota->is_tight(now);
}

}  // namespace

void shared_loop::turn_while_busy() {
  for (int turn = 0; turn < most_turns_between_tasks && try_turn(); ++turn) {
  }
}

bool shared_loop::turn_until(const std::function<bool()>& ready) {
  const auto start = std::chrono::steady_clock::now();
  const auto window = polling_is_affordable(start) ? polling_window : std::chrono::milliseconds(0);
  auto deadline = start + window;
  while (!ready()) {
    if (try_turn())
      deadline = std::chrono::steady_clock::now() + window;
    else if (std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();  // The peer that we wait for may need this very core.
    else
      return false;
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

}  // namespace troupe::internal
