#include "library/serving/scoring_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdint>

namespace troupe::internal {

scoring_pool::scoring_pool(const char* name, std::size_t threads, serving_metrics& metrics,
                           std::function<void()> on_answered)
    : on_answered_(std::move(on_answered)) {
  try {
    while (threads_.size() < threads) {
      threads_.emplace_back(&scoring_pool::work, this, std::ref(scorers_.emplace_back(metrics)));
      ::pthread_setname_np(threads_.back().native_handle(), name);
    }
  } catch (...) {
    stop();
    throw;
  }
}

void scoring_pool::serve(std::shared_ptr<const served_model> model) {
  {
    const std::lock_guard lock(mutex_);
    model_.swap(model);
  }
  changed_.notify_all();
}

void scoring_pool::submit() {
  if (added_.empty())
    return;
  {
    const std::lock_guard lock(mutex_);
    waiting_.insert(waiting_.end(), added_.begin(), added_.end());
    waiting_count_ = waiting_.size();
  }
  added_.clear();
  changed_.notify_one();
}

std::span<exchange* const> scoring_pool::take_answered() {
  taken_.clear();
  const std::lock_guard lock(mutex_);
  taken_.swap(answered_);
  return taken_;
}

void scoring_pool::report_keys() {
  for (batch_scorer& scorer : scorers_)
    scorer.report_keys_if_idle();
}

void scoring_pool::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_)
    thread.join();
  threads_.clear();
}

void scoring_pool::work(batch_scorer& scorer) {
  std::shared_ptr<const served_model> model;
  std::vector<exchange*> batch;
  while (take_batch(model, batch)) {
    const auto began = std::chrono::steady_clock::now();
    scorer.answer(model, batch);
    if (!batch.empty())
      give_back(batch, std::chrono::steady_clock::now() - began);
  }
}

/// A new model wakes an idle thread too, with an empty batch, so that the old one is freed.
bool scoring_pool::take_batch(std::shared_ptr<const served_model>& model,
                              std::vector<exchange*>& batch) {
  std::unique_lock lock(mutex_);
  ++idle_threads_;
  changed_.wait(lock, [&] { return is_stopping_ || !waiting_.empty() || model != model_; });
  const std::size_t share = own_share();
  --idle_threads_;
  if (is_stopping_)
    return false;
  model = model_;
  for (std::size_t bytes = 0; batch.size() < share; waiting_.pop_front()) {
    bytes += waiting_.front()->body.size();
    if (bytes > most_batch_bytes && !batch.empty())
      break;
    batch.push_back(waiting_.front());
  }
  waiting_count_ = waiting_.size();
  lock.unlock();
  if (waiting_count_ > 0)
    changed_.notify_one();
  return true;
}

/// The other idle threads get as many, since a few bytes may ask for much work. But each batch has
/// a cost of its own, so a little work is not divided.
std::size_t scoring_pool::own_share() const {
  constexpr std::size_t most_requests = 256;
  const std::size_t even = (waiting_.size() + idle_threads_ - 1) / idle_threads_;
  return std::min({std::max(even, little_work_), waiting_.size(), most_requests});
}

void scoring_pool::give_back(std::vector<exchange*>& batch, std::chrono::nanoseconds taken) {
  constexpr std::chrono::nanoseconds little_time = std::chrono::microseconds(500);
  std::unique_lock lock(mutex_);
  little_work_ = static_cast<std::size_t>(std::ssize(batch) * little_time.count() /
                                          std::max<std::int64_t>(taken.count(), 1));
  const bool is_first = answered_.empty();
  answered_.insert(answered_.end(), batch.begin(), batch.end());
  lock.unlock();
  batch.clear();
  if (is_first)
    on_answered_();
}

}  // namespace troupe::internal
