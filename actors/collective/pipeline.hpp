#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "actors/collective/tuning.hpp"
#include "messages/membership.hpp"

namespace troupe::internal {

/// What a pipeline needs of its Collective. Pipelines know ranks only by their position in the
/// call's group.
struct pipeline_setup {
  /// This rank's position, and its neighbours'.
  neighbours own;
  collective_tuning tuning;
  std::size_t window_bytes = 0;
  std::function<void(std::uint32_t, message::chunk&&)> send_chunk;
  std::function<void(std::uint32_t, message::credit)> send_credit;
  /// Set if the call has a reducer of its own.
  std::function<void(std::span<std::byte>, std::span<const std::byte>)> reducer;
};

/// One rank's part in one collective call: chunks, credits, and arithmetic in place. By itself it
/// moves no data, and is a barrier.
///
/// A chunk that waits for credit is only a range of the caller's buffer, so receiving never waits
/// on sending. That rules out deadlock, and keeps extra memory within the window. Each call has
/// windows of its own, so one that a neighbour has not entered yet holds up no other.
class pipeline {
 public:
  pipeline(message::collective_call&& call, pipeline_setup&& setup);
  virtual ~pipeline() = default;

  /// Has an empty chunk go up the tree and down again, beside the data. The tree is the same for
  /// every call, so ranks that disagree meet on it, and the call ends only if none do. Two ranks
  /// send theirs at once, except in a transfer, whose receiver may wait for a rank that never
  /// sends.
  void await_agreement();

  /// Sends whatever may be sent. To be called at the start, and after `take`.
  void advance();

  /// The chunk must have the call's signature.
  void take(std::uint32_t from, message::chunk&& received);
  void take(std::uint32_t from, message::credit received);

  /// The neighbours from which a chunk or a credit is still due. None once it is done.
  std::vector<std::uint32_t> awaited_ranks() const;
  bool done() const;

  struct credit_count {
    std::size_t used = 0;
    std::size_t free = 0;
  };

  /// By the neighbours to which it has more to send, or from which a credit is due.
  std::map<std::uint32_t, credit_count> credits() const;

  /// The chunks that it only copies, each to the same place in its buffer as in the sender's.
  struct copied_chunks {
    std::uint32_t from = 0;
    std::uint32_t first_hop = 0;
  };

  const std::optional<copied_chunks>& copied() const { return copied_; }

  /// How many of them were already there.
  std::size_t chunks_found_in_place() const { return chunks_found_in_place_; }

  const message::collective_call& call() const { return call_; }
  message::collective_result result() { return {call_.id, std::move(call_.buffer)}; }

 protected:
  /// Declares, before the start, that `elements` will go to or come from a neighbour.
  void will_send(std::uint32_t to, range elements);
  void will_receive(std::uint32_t from, range elements);
  void will_copy(copied_chunks chunks) { copied_ = chunks; }

  /// Queues `elements` of the input, or else of the buffer, in chunks. They must not change until
  /// the neighbour has read them.
  void send(std::uint32_t to, std::uint32_t hop, range elements);

  void combine_in(range elements, const payload& data);
  /// With `data` as the left operand. Not for a reducer of the caller's own.
  void combine_in_reversed(range elements, const payload& data);
  void copy_in(range elements, const payload& data);

  std::size_t count() const { return call_.signature.count; }
  const neighbours& own() const { return setup_.own; }
  range bytes_of(range elements) const;

 private:
  /// Uses a chunk, and returns true; or returns false if it must wait for another neighbour's.
  virtual bool consume(std::uint32_t from, std::uint32_t hop, range elements, const payload& data);

  /// It has no deque, since even an empty one allocates, and a small call would notice.
  struct edge {
    /// By hop. Later hops go first: their data is in the cache, and nearest to done.
    std::multimap<std::uint32_t, range, std::greater<>> unsent;
    std::size_t chunks_to_send = 0;
    std::size_t credits_due = 0;
    std::list<message::chunk> unconsumed;
    std::size_t chunks_to_receive = 0;
  };

  std::size_t chunks_in(range elements) const;
  std::span<std::byte> writable(range elements);
  bool consume_next(std::uint32_t from, edge& neighbour);
  void send_queued(std::uint32_t to, edge& neighbour);
  bool agrees_in_one_step() const;
  void pass_agreement_on();

  message::collective_call call_;
  pipeline_setup setup_;
  std::size_t chunk_elements_;
  std::size_t window_chunks_;
  std::map<std::uint32_t, edge> edges_;
  /// Who has yet to agree: the children, and then the parent.
  std::vector<std::uint32_t> unagreed_;
  bool agreement_went_up_ = false;
  std::optional<copied_chunks> copied_;
  std::size_t chunks_found_in_place_ = 0;
};

/// The halves of a reduction: towards its owner, and from there to all.
struct halves {
  bool combines = false;
  bool spreads = false;
};

/// Reduce-scatter, allgather, or allreduce as the one after the other.
std::unique_ptr<pipeline> make_ring(message::collective_call&& call, pipeline_setup&& setup,
                                    halves work);

/// Reduce, broadcast, or allreduce as the one after the other. A chain is the tree in which each
/// rank's one child is the next on the ring.
std::unique_ptr<pipeline> make_tree(message::collective_call&& call, pipeline_setup&& setup,
                                    halves work, bool as_chain);

/// Allreduce between two ranks, with the tree's bits. The call's input is a copy of its buffer,
/// and its operator is built in.
std::unique_ptr<pipeline> make_pair_allreduce(message::collective_call&& call,
                                              pipeline_setup&& setup);

std::unique_ptr<pipeline> make_all_to_all(message::collective_call&& call, pipeline_setup&& setup);

}  // namespace troupe::internal
