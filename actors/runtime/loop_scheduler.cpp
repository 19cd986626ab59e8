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

/// Sources poll what a step needs. The multiplexer costs a system call, and has only the rest:
/// ticks, new connections, heartbeats and the ends of links.
constexpr auto multiplexer_interval = std::chrono::milliseconds(1);

}  // namespace

/// Tells the multiplexer which thread it is on, so that brokers are woken without a system call.
/// Other threads read that id without a lock. It is one word, and never equals a reader's own, so
/// whichever value they see, they wake the loop through its pipe.
class loop_scheduler::multiplexer_owner {
 public:
  explicit multiplexer_owner(loop_scheduler& loop) : multiplexer_(*loop.multiplexer_) {
    multiplexer_.thread_id(std::this_thread::get_id());
    turning = &loop;
  }
  multiplexer_owner(const multiplexer_owner&) = delete;
  multiplexer_owner& operator=(const multiplexer_owner&) = delete;
  ~multiplexer_owner() {
    turning = nullptr;
    multiplexer_.thread_id({});
  }

 private:
  caf::io::network::multiplexer& multiplexer_;
};

loop_scheduler::loop_scheduler(caf::actor_system& system)
    : abstract_coordinator(system), execution_unit(&system) {}

// An actor system whose constructor throws crashes, so no thread may start here. That leaves out
// CAF's printer, which only `aout` needs.
void loop_scheduler::start() {}

void loop_scheduler::stop() {
  while (run_actors() > 0) {
  }
  if (timer_.joinable()) {
    clock_.cancel_dispatch_loop();
    timer_.join();
  }
  while (run_actors() > 0) {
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
  std::unique_lock lock(queue_mutex_);
  queue_.push_back(job);
  announce_work(std::move(lock));
}

void loop_scheduler::wake() {
  announce_work(std::unique_lock(queue_mutex_));
}

void loop_scheduler::announce_work(std::unique_lock<std::mutex> queue_lock) {
  has_work_.store(true, std::memory_order_relaxed);
  const bool wake_standby = std::exchange(standby_blocked_, false);
  queue_lock.unlock();
  if (wake_standby)
    multiplexer_->post([] {});
}

int loop_scheduler::run_actors() {
  int round = 0;
  for (; round < most_rounds_a_turn && has_work_.load(std::memory_order_relaxed); ++round) {
    {
      const std::lock_guard lock(queue_mutex_);
      running_.swap(queue_);
      has_work_.store(false, std::memory_order_relaxed);
    }
    for (caf::resumable* job : running_) {
      if (job->resume(this, max_throughput()) == caf::resumable::resume_later)
        enqueue(job);
      else
        intrusive_ptr_release(job);
    }
    running_.clear();
    for (polled_source* const source : sources_)
      source->flush();
  }
  return round;
}

shared_loop::turn_result loop_scheduler::try_turn(std::chrono::steady_clock::time_point now) {
  wanted_.store(true, std::memory_order_relaxed);
  const std::unique_lock lock(loop_mutex_, std::try_to_lock);
  if (!lock)
    return turn_result::taken_by_another;
  const multiplexer_owner owner(*this);
  const int rounds = run_actors();
  bool worked = rounds > 0;
  // The caller may be waiting for what those actors did, and otherwise comes back at once.
  if (rounds == 0 || rounds == most_rounds_a_turn) {
    for (polled_source* const source : sources_)
      worked = source->poll(now) || worked;
  }
  if (now >= multiplexer_due_) {
    if (multiplexer_->try_run_once())
      worked = true;
    else
      multiplexer_due_ = now + multiplexer_interval;
  }
  return run_actors() > 0 || worked ? turn_result::worked : turn_result::found_nothing;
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
    const multiplexer_owner owner(*this);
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
  for (polled_source* const source : sources_)
    source->prepare_to_sleep();
  std::unique_lock lock(queue_mutex_);
  const bool idle = !has_work_.load(std::memory_order_relaxed);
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
