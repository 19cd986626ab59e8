#pragma once

// How ranks reduce and gather.
//
//   Worker or Stub -> Collective   collective_call      Collective -> caller   collective_result
//   Collective -> its neighbours   chunk, credit

#include <compare>
#include <cstdint>

#include "messages/payload.hpp"

namespace troupe::internal {

/// Matches a call across ranks, whatever order they make their calls in.
struct call_id {
  std::uint32_t group = 0;
  std::uint64_t step = 0;
  std::uint32_t operation = 0;

  auto operator<=>(const call_id&) const = default;
};

enum class collective_kind : std::uint8_t {
  allreduce,       ///< Every rank gets the sum, with identical bits.
  reduce_scatter,  ///< Each rank gets the sum in its own ring segment; the rest is unspecified.
  allgather,       ///< Each rank's ring segment is copied to all.
};

enum class element_type : std::uint8_t { float32, float64 };

/// For allreduce. The other kinds always take the ring.
enum class collective_algorithm : std::uint8_t { by_size, ring, tree };

/// What all ranks of a call must agree on.
struct call_signature {
  collective_kind kind = collective_kind::allreduce;
  element_type type = element_type::float32;
  collective_algorithm algorithm = collective_algorithm::by_size;
  std::uint64_t count = 0;

  bool operator==(const call_signature&) const = default;
};

namespace message {

/// Hands over a buffer of `signature.count` elements, which the Collective works on in place.
struct collective_call {
  call_id id;
  call_signature signature;
  payload buffer;
};

/// Hands the buffer back. Neighbours may still be reading it, so it must not be written.
struct collective_result {
  call_id id;
  payload buffer;
};

struct chunk {
  call_id id;
  call_signature signature;
  /// Which hop of the algorithm this is.
  std::uint32_t leg = 0;
  /// The index of its first element.
  std::uint64_t first = 0;
  /// Unset in a call's last chunks, since nothing is waiting for their credit.
  bool wants_credit = false;
  payload data;
};

/// Lets the neighbour send one more chunk of the call.
struct credit {
  call_id id;
};

}  // namespace message
}  // namespace troupe::internal
