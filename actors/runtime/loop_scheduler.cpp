#include "actors/runtime/loop_scheduler.hpp"

#include <pthread.h>

#include <caf/resumable.hpp>

#include "learning/kernels/threads.hpp"

namespace troupe::internal {
namespace {

/// The keeper steps in when no compute thread has come to the loop for this long.
constexpr auto keeper_nap = std::chrono::milliseconds(2);

/// Bounds a turn's rounds of actors, so that sockets are polled however much they chatter.
constexpr int most_rounds_a_turn = 32;

}  // namespace

/// Tells the multiplexer which thread it is on, so that brokers are woken without a system call.
/// Other threads read that id without a lock. It is one word, and never equals a reader's own, so
/// whichever value they see, they wake the loop through its pipe.
class loop_scheduler::baton_hold {
 public:
  explicit baton_hold(caf::io::network::multiplexer& multiplexer) : multiplexer_(multiplexer) {
    multiplexer_.thread_id(std::this_thread::get_id());
  }
  baton_hold(const baton_hold&) = delete;
  baton_hold& operator=(const baton_hold&) = delete;
  ~baton_hold() { multiplexer_.thread_id({}); }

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
  // If the keeper cannot start, this thread needs the multiplexer to end the system.
  const std::lock_guard lock(baton_);
  keeper_ = std::thread([this] { keep(); });
  multiplexer_->thread_id({});
  ::pthread_setname_np(keeper_.native_handle(), "troupe.keeper");
}

void loop_scheduler::close() {
  {
    const std::lock_guard lock(nap_mutex_);
    closing_ = true;
  }
  nap_over_.notify_one();
  multiplexer_->post([] {});
  keeper_.join();
  multiplexer_->thread_id(std::this_thread::get_id());
}

void loop_scheduler::enqueue(caf::resumable* job) {
  bool wake_keeper = false;
  {
    const std::lock_guard lock(queue_mutex_);
    queue_.push_back(job);
    wake_keeper = std::exchange(keeper_blocked_, false);
  }
  if (wake_keeper)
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
  const std::unique_lock lock(baton_, std::try_to_lock);
  if (!lock)
    return false;
  const baton_hold hold(*multiplexer_);
  const bool actors_ran = run_actors();
  return multiplexer_->try_run_once() || actors_ran;
}

void loop_scheduler::attend() {
  const std::lock_guard lock(nap_mutex_);
  ++attending_;
}

void loop_scheduler::leave() {
  const std::lock_guard lock(nap_mutex_);
  if (--attending_ == 0)
    nap_over_.notify_one();
}

void loop_scheduler::keep() {
  unbind_from_openmp_place();
  while (!closing_) {
    nap_while_attended();
    const std::lock_guard lock(baton_);
    const baton_hold hold(*multiplexer_);
    wanted_ = false;
    while (!wanted_ && !closing_) {
      run_actors();
      if (!wanted_)
        block_for_events();
    }
  }
}

void loop_scheduler::nap_while_attended() {
  std::unique_lock lock(nap_mutex_);
  const auto unattended = [this] { return attending_ == 0 || closing_; };
  while (wanted_.exchange(false) && !nap_over_.wait_for(lock, keeper_nap, unattended)) {
  }
}

void loop_scheduler::block_for_events() {
  std::unique_lock lock(queue_mutex_);
  const bool idle = queue_.empty();
  keeper_blocked_ = idle;
  lock.unlock();
  if (!idle) {
    multiplexer_->try_run_once();
    return;
  }
  multiplexer_->run_once();
  lock.lock();
  keeper_blocked_ = false;
}

}  // namespace troupe::internal
