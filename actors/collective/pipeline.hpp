#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "messages/collectives.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

struct collective_tuning {
  std::size_t chunk_bytes = std::size_t{256} * 1024;
  /// How many chunks of one call may be on their way to one neighbour, or be held by it.
  std::size_t window_chunks = 8;
  /// Left to choose, allreduce takes the tree up to this size and the ring above it.
  std::size_t largest_tree_bytes = std::size_t{64} * 1024;
};

std::size_t size_of(element_type type);

/// How a pipeline reaches its neighbours, by rank.
struct pipeline_outlet {
  std::function<void(std::uint32_t, message::chunk)> send_chunk;
  std::function<void(std::uint32_t, message::credit)> send_credit;
};

/// One rank's part in one collective call: chunks, credits, and arithmetic in place.
///
/// A chunk that waits for credit is only a range of the caller's buffer, so receiving never waits
/// on sending. That rules out deadlock, and keeps extra memory within the window. Each call has
/// windows of its own, so one that a neighbour has not entered yet holds up no other.
class pipeline {
 public:
  pipeline(message::collective_call call, collective_tuning tuning, pipeline_outlet outlet);
  virtual ~pipeline() = default;

  /// Sends whatever may be sent. To be called at the start, and after `take`.
  void advance();

  /// Fails if the neighbour is in a different call.
  void take(std::uint32_t rank, std::uint32_t from, message::chunk received);
  void take(std::uint32_t from, message::credit received);

  /// The neighbours from which a chunk or a credit is still due. None once it is done.
  std::vector<std::uint32_t> awaited_ranks() const;
  bool done() const;

  message::collective_result result() { return {call_.id, std::move(call_.buffer)}; }

 protected:
  /// Declares, before the start, that `elements` will go to or come from a neighbour.
  void will_send(std::uint32_t to, range elements);
  void will_receive(std::uint32_t from, range elements);

  /// Has every rank send to the next as it enters the call: an empty chunk, if the algorithm has
  /// no data for it yet. Ranks that disagree on the call then find out, instead of waiting.
  void announce(const neighbours& seat, bool sends_data_at_once, bool gets_data_at_once);

  /// Queues `elements` in chunks. They must not change until the neighbour has read them.
  void send(std::uint32_t to, std::uint32_t leg, range elements);

  void add_in(range elements, const payload& data);
  void copy_in(range elements, const payload& data);

  std::size_t count() const { return call_.signature.count; }

 private:
  /// Uses a chunk, and returns true; or returns false if it must wait for another neighbour's.
  virtual bool consume(std::uint32_t from, std::uint32_t leg, range elements,
                       const payload& data) = 0;

  struct edge {
    /// By leg. Later legs go first: their data is in the cache, and nearest to done.
    std::map<std::uint32_t, std::deque<range>, std::greater<>> unsent;
    std::size_t chunks_to_send = 0;
    std::size_t credits_due = 0;
    std::deque<message::chunk> held;
    std::size_t chunks_to_receive = 0;
  };

  std::size_t chunks_in(range elements) const;
  bool consume_held(std::uint32_t from, edge& link);
  void send_queued(std::uint32_t to, edge& link);

  message::collective_call call_;
  std::size_t element_bytes_;
  std::size_t chunk_elements_;
  std::size_t window_chunks_;
  pipeline_outlet outlet_;
  std::map<std::uint32_t, edge> edges_;
};

/// Reduce-scatter, allgather, or allreduce as the one after the other.
std::unique_ptr<pipeline> make_ring(const neighbours& seat, message::collective_call call,
                                    collective_tuning tuning, pipeline_outlet outlet);

/// Allreduce.
std::unique_ptr<pipeline> make_tree(const neighbours& seat, message::collective_call call,
                                    collective_tuning tuning, pipeline_outlet outlet);

}  // namespace troupe::internal
