#include "actors/runtime/loop_scheduler.hpp"

#include <pthread.h>

#include <caf/resumable.hpp>

#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// The standby thread takes over when no compute thread has turned the loop for this long.
constexpr auto standby_delay = std::chrono::milliseconds(2);

/// Bounds a turn's rounds of actors, so that sockets are polled however many messages those send.
constexpr int most_rounds_a_turn = 32;

}  // namespace

/// Tells the multiplexer which thread it is on, so that brokers are woken without a system call.
/// Other threads read that id without a lock. It is one word, and never equals a reader's own, so
/// whichever value they see, they wake the loop through its pipe.
class loop_scheduler::multiplexer_owner {
 public:
  explicit multiplexer_owner(caf::io::network::multiplexer& multiplexer)
      : multiplexer_(multiplexer) {
    multiplexer_.thread_id(std::this_thread::get_id());
  }
  multiplexer_owner(const multiplexer_owner&) = delete;
  multiplexer_owner& operator=(const multiplexer_owner&) = delete;
  ~multiplexer_owner() { multiplexer_.thread_id({}); }

 private:
  caf::io::network::multiplexer& multiplexer_;
};

loop_scheduler::loop_scheduler(caf::actor_system& system)
    : abstract_coordinator(system), execution_unit(&system) {}

// An actor system whose constructor throws crashes, so no thread may start here. That leaves out
// CAF's printer, which only `aout` needs.
void loop_scheduler::start() {}

void loop_scheduler::stop() {
  while (run_actors()) {
  }
  if (timer_.joinable()) {
    clock_.cancel_dispatch_loop();
    timer_.join();
  }
  while (run_actors()) {
  }
}

void loop_scheduler::open(caf::io::network::multiplexer& multiplexer) {
  multiplexer_ = &multiplexer;
  timer_ = std::thread([this] { clock_.run_dispatch_loop(); });
  ::pthread_setname_np(timer_.native_handle(), "troupe.timer");
  // If the standby thread cannot start, this thread needs the multiplexer to end the system.
  const std::lock_guard lock(loop_mutex_);
  standby_ = std::thread([this] { stand_by(); });
  multiplexer_->thread_id({});
  ::pthread_setname_np(standby_.native_handle(), "troupe.standby");
}

void loop_scheduler::close() {
  {
    const std::lock_guard lock(pollers_mutex_);
    closing_ = true;
  }
  pollers_gone_.notify_one();
  multiplexer_->post([] {});
  standby_.join();
  multiplexer_->thread_id(std::this_thread::get_id());
}

void loop_scheduler::enqueue(caf::resumable* job) {
  bool wake_standby = false;
  {
    const std::lock_guard lock(queue_mutex_);
    queue_.push_back(job);
    wake_standby = std::exchange(standby_blocked_, false);
  }
  if (wake_standby)
    multiplexer_->post([] {});
}

bool loop_scheduler::run_actors() {
  for (int round = 0; round < most_rounds_a_turn; ++round) {
    {
      const std::lock_guard lock(queue_mutex_);
      running_.swap(queue_);
    }
    if (running_.empty())
      return round > 0;
    for (caf::resumable* job : running_) {
      if (job->resume(this, max_throughput()) == caf::resumable::resume_later)
        enqueue(job);
      else
        intrusive_ptr_release(job);
    }
    running_.clear();
  }
  return true;
}

bool loop_scheduler::try_turn() {
  wanted_.store(true, std::memory_order_relaxed);
  const std::unique_lock lock(loop_mutex_, std::try_to_lock);
  if (!lock)
    return false;
  const multiplexer_owner owner(*multiplexer_);
  const bool actors_ran = run_actors();
  return multiplexer_->try_run_once() || actors_ran;
}

void loop_scheduler::begin_polling() {
  const std::lock_guard lock(pollers_mutex_);
  ++pollers_;
}

void loop_scheduler::end_polling() {
  const std::lock_guard lock(pollers_mutex_);
  if (--pollers_ == 0)
    pollers_gone_.notify_one();
}

void loop_scheduler::stand_by() {
  unbind_from_openmp_place();
  while (!closing_) {
    wait_while_polled();
    const std::lock_guard lock(loop_mutex_);
    const multiplexer_owner owner(*multiplexer_);
    wanted_ = false;
    while (!wanted_ && !closing_) {
      run_actors();
      if (!wanted_)
        block_for_events();
    }
  }
}

void loop_scheduler::wait_while_polled() {
  std::unique_lock lock(pollers_mutex_);
  const auto is_unpolled = [this] { return pollers_ == 0 || closing_; };
  while (wanted_.exchange(false) && !pollers_gone_.wait_for(lock, standby_delay, is_unpolled)) {
  }
}

void loop_scheduler::block_for_events() {
  std::unique_lock lock(queue_mutex_);
  const bool idle = queue_.empty();
  standby_blocked_ = idle;
  lock.unlock();
  if (!idle) {
    multiplexer_->try_run_once();
    return;
  }
  multiplexer_->run_once();
  lock.lock();
  standby_blocked_ = false;
}

}  // namespace troupe::internal
