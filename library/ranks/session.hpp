#pragma once

#include <memory>
#include <troupe/communicator_options.hpp>

#include "actors/monitor/view.hpp"
#include "actors/runtime/node.hpp"
#include "library/ranks/call_queue.hpp"
#include "library/ranks/rank_threads.hpp"

namespace troupe::internal {

/// A rank's part in one generation, as the program's threads see it. Destroying it before `leave`
/// is, to the others, the same as killing the rank.
class session : public std::enable_shared_from_this<session> {
 public:
  virtual ~session() = default;

  /// Blocks until all ranks have joined.
  neighbours await_start();

  /// `is_awaited` says that `wait` follows at once.
  void start(const std::shared_ptr<call_record>& record, bool is_awaited);

  /// Blocks until the call is over, however it went, or until `limit`.
  void wait(const call_record& record, wait_limit limit = {});

  /// Fails the whole world, and blocks until this rank's buffers are free. The error is `rank R`
  /// and then `deed`.
  void abandon(std::string_view deed);

  message::served ask_tracker(message::any request);

  /// Blocks until the rank's actors and links have reported.
  cluster_view inspect();

  /// Finishes the calls in flight, and disconnects from the other ranks and the Tracker.
  void leave();

  /// Whether no thread is starting or awaiting anything, and no call is in flight for its caller.
  bool is_idle() const { return callers_ == 0 && !own_calls->has_unfinished_calls(); }

  std::exception_ptr failure() const { return own_calls->failure(); }

  /// Whether that is because the Tracker has gone, or its world had already finished.
  bool outlived_tracker() const { return own_calls->outlived_tracker; }

  /// Whether the program has been thrown the failure.
  bool was_reported() const { return reported_; }
  void mark_reported() { reported_ = true; }

 protected:
  /// Waiting threads poll only if `polls`.
  session(std::shared_ptr<rank_threads> threads, const communicator_options& options,
          std::shared_ptr<shared_heap> heap, bool polls);

  const std::shared_ptr<rank_threads> own_threads;
  const std::shared_ptr<call_queue> own_calls;

 private:
  virtual node& own_node() const = 0;

  /// Also returns if the queue closes.
  void wait_until(const std::function<bool()>& ready, wait_limit limit = {});

  template <class Action>
  auto reporting(Action action);

  const bool polls_;
  std::mutex asking_;
  std::atomic<int> callers_ = 0;
  std::atomic<bool> reported_ = false;
};

}  // namespace troupe::internal
