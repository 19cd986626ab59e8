#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "actors/collective/tuning.hpp"
#include "library/ranks/call_record.hpp"
#include "library/ranks/shared_heap.hpp"
#include "messages/interfaces.hpp"

namespace troupe::internal {

/// When a thread stops waiting, if ever.
using wait_limit = std::optional<std::chrono::steady_clock::time_point>;

/// Passes a program's calls to its rank's actors, for one generation. It numbers each channel's
/// calls, and starts them in that order as far as the bytes in flight allow. All ranks start the
/// oldest, so none waits for room that another's later call holds. Any thread may use it.
class call_queue {
 public:
  using sender = std::function<void(actor_address, message::any&&)>;

  call_queue(collective_tuning tuning, std::shared_ptr<shared_heap> heap)
      : tuning_(tuning), heap_(std::move(heap)) {}

  const collective_tuning& tuning() const { return tuning_; }

  // For the program's threads. Those that ask for something throw once the queue has failed.
  void submit(const std::shared_ptr<call_record>& record);
  /// One at a time.
  void ask_tracker(message::any request);
  message::served take_answer();
  /// Tells the Tracker which calls were made, and refuses further ones.
  void announce_leaving();
  void send(actor_address to, message::any&& body) const { send_(to, std::move(body)); }

  /// None until the generation runs.
  std::optional<neighbours> own_neighbours() const;
  /// Each rank's node. Empty until then.
  std::vector<node_index> hosts() const;
  bool has_answer() const;
  bool has_calls() const;
  /// Whether some call is not yet over for its caller.
  bool has_unfinished_calls() const { return unfinished_ > 0; }
  bool is_closed() const { return closed_; }
  std::exception_ptr failure() const;
  void sleep_until(const std::function<bool()>& ready, wait_limit limit = {});

  // For the rank's actors.
  void open(neighbours own, std::vector<node_index> hosts, sender send);
  void finish(const message::collective_result& result);
  void answer(message::served reply);
  void reduce(call_id id, std::span<std::byte> into, std::span<const std::byte> from);
  std::uint64_t calls_made(std::uint64_t id) const;
  /// Each channel's oldest call, if an earlier search found it too.
  std::vector<message::call_stalled> find_stalls(duration now, duration call_timeout);
  duration unanswered_for(duration now);
  /// With a `cause`, every call fails. No actor or link may touch their buffers any more.
  void close(const std::exception_ptr& cause);

  std::atomic<bool> outlived_tracker = false;

 private:
  struct pending_call {
    std::shared_ptr<call_record> record;
    /// Of the channel's bytes in flight, once it has started.
    double share = 0;
    std::uint32_t phase = 0;
    /// The caller's own buffers, unless the Collective works on copies.
    std::vector<payload> lent;
    /// One end of a transfer within this rank, until the other has started.
    std::optional<message::collective_call> unmatched;
    std::optional<duration> first_seen;
  };

  struct channel {
    std::uint64_t started = 0;
    double share_in_flight = 0;
    /// By number.
    std::map<std::uint64_t, pending_call> pending;
  };

  void require_open() const;
  std::size_t window_for(const call_record& record) const;
  void start_what_fits(channel& calls);
  void start(std::uint64_t number, pending_call& call);
  void match_within_rank(pending_call& call, message::collective_call own);
  void end(call_record& record, const std::exception_ptr& cause = nullptr);

  const collective_tuning tuning_;
  const std::shared_ptr<shared_heap> heap_;
  /// Recursive, so that the condition of `sleep_until` can call the getters.
  mutable std::recursive_mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<neighbours> own_;
  std::vector<node_index> hosts_;
  sender send_;
  /// Those with calls in flight. Of the others only the count is kept, since each tag makes one.
  std::map<std::uint64_t, channel> channels_;
  std::map<std::uint64_t, std::uint64_t> calls_made_;
  std::atomic<std::size_t> unfinished_ = 0;
  bool asking_ = false;
  std::optional<duration> asking_since_;
  std::optional<message::served> answer_;
  bool leaving_ = false;
  std::atomic<bool> closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace troupe::internal
