#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "library/serving/batch_scorer.hpp"

namespace troupe::internal {

/// A batch's bodies have at most this many bytes together. A larger request is a batch by itself.
inline constexpr std::size_t most_batch_bytes = 64 << 10;

/// Threads that answer requests in the order of their arrival. A free thread takes whatever is
/// waiting, and never waits for more. So batches grow with the load, and a lone request is not
/// delayed.
///
/// Only `serve` may be called from another thread than the owner's.
class scoring_pool {
 public:
  /// `name` is that of its threads. They call `on_answered` when `take_answered` has something.
  scoring_pool(const char* name, std::size_t threads, serving_metrics& metrics,
               std::function<void()> on_answered);
  scoring_pool(const scoring_pool&) = delete;
  scoring_pool& operator=(const scoring_pool&) = delete;
  ~scoring_pool() { stop(); }

  /// Batches that have begun keep the model that they have. A first one must precede any request.
  void serve(std::shared_ptr<const served_model> model);

  /// The request belongs to the pool until `take_answered` returns it, or until `stop`.
  void add(exchange& request) { added_.push_back(&request); }

  /// Shows the threads all that was added, at once.
  void submit();

  /// The result lasts until the next call.
  std::span<exchange* const> take_answered();

  /// How many no thread has taken yet.
  std::size_t waiting() const { return added_.size() + waiting_count_; }

  void report_keys();

  /// Waits for the batches that have begun.
  void stop();

 private:
  void work(batch_scorer& scorer);
  bool take_batch(std::shared_ptr<const served_model>& model, std::vector<exchange*>& batch);
  std::size_t own_share() const;
  void give_back(std::vector<exchange*>& batch, std::chrono::nanoseconds taken);

  const std::function<void()> on_answered_;
  std::vector<exchange*> added_;
  std::vector<exchange*> taken_;
  std::atomic<std::size_t> waiting_count_ = 0;
  std::list<batch_scorer> scorers_;
  std::vector<std::thread> threads_;

  /// Guards all below.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const served_model> model_;
  std::deque<exchange*> waiting_;
  std::vector<exchange*> answered_;
  std::size_t idle_threads_ = 0;
  /// How many requests are too few to divide, by the speed of the last batch.
  std::size_t little_work_ = 1;
  bool is_stopping_ = false;
};

}  // namespace troupe::internal
