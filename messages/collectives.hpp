#pragma once

// How ranks reduce and gather.
//
//   Worker or Stub -> Collective   collective_call      Collective -> caller   collective_result
//   Collective -> its neighbours   chunk, credit

#include <compare>
#include <cstdint>
#include <string>
#include <troupe/elements.hpp>
#include <vector>

#include "messages/payload.hpp"

namespace troupe::internal {

/// Matches a call across ranks, whatever order they make their calls in.
struct call_id {
  std::uint64_t group = 0;
  std::uint64_t step = 0;
  std::uint32_t operation = 0;

  auto operator<=>(const call_id&) const = default;
};

enum class collective_kind : std::uint8_t {
  allreduce,       ///< Every rank gets the combination, with identical bits.
  reduce_scatter,  ///< Each rank gets it in its own segment; the rest is unspecified.
  allgather,       ///< Each rank's segment is copied to all.
  reduce,          ///< The root gets the combination; the other buffers are unspecified.
  broadcast,
  all_to_all,
  transfer,  ///< From the second of two ranks to the first.
  barrier,
  // These work as the kinds that they are named after, but match only themselves.
  checkpoint_barrier,
  broadcast_of_size,
  allgather_of_sizes,
};

struct element_format {
  element_type type = element_type::float32;
  std::uint32_t bytes = sizeof(float);

  template <class Element>
  static constexpr element_format of() {
    return {type_of<Element>(), sizeof(Element)};
  }

  bool operator==(const element_format&) const = default;
};

/// What all ranks of a call must agree on.
struct call_signature {
  collective_kind kind = collective_kind::allreduce;
  element_format element;
  /// For allreduce.
  collective_algorithm algorithm = collective_algorithm::by_size;
  std::uint64_t count = 0;
  reduce_op operation = reduce_op::sum;
  /// The caller's own function takes the place of `operation`.
  bool own_reducer = false;
  /// As a position in the call's group.
  std::uint32_t root = 0;
  /// The size of each rank's segment. If empty, they are the ring segments.
  std::vector<std::uint64_t> segments;

  bool operator==(const call_signature&) const = default;
};

/// Such as `allreduce of 3 float32 by max`.
std::string describe(const call_signature& call);

namespace message {

/// Hands over a buffer of `signature.count` elements, which the Collective works on in place.
/// Answered with `collective_result`.
struct collective_call {
  call_id id;
  call_signature signature;
  payload buffer;
  /// The ranks that take part, in order. If empty, all do.
  std::vector<std::uint32_t> group;
  /// What an all-to-all sends. The two ranks of a small allreduce may both give a copy of their
  /// buffer here, which saves a step.
  payload input;
  /// The caller will write the buffers again, so the result waits until nobody reads them.
  bool lent = false;
};

/// Hands the buffer back. Unless it was lent, neighbours may still be reading it.
struct collective_result {
  call_id id;
  payload buffer;
};

/// A piece of a call's buffer, from one Collective to a neighbour.
struct chunk {
  call_id id;
  call_signature signature;
  /// Counts the steps of the algorithm.
  std::uint32_t hop = 0;
  /// The index of its first element.
  std::uint64_t first = 0;
  /// Unset if nothing would wait for the credit.
  bool wants_credit = false;
  payload data;
};

/// Lets the neighbour send one more chunk of the call.
struct credit {
  call_id id;
};

}  // namespace message
}  // namespace troupe::internal
