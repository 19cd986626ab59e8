#pragma once

#include <map>
#include <mutex>

#include "messages/interfaces.hpp"

namespace troupe::internal {

/// Tells a rank's links where the chunks belong that its Collective would only copy, so that a
/// socket can receive them there. Any thread may use it.
class chunk_destinations {
 public:
  /// Below this size, a copy costs less than the look-up.
  static constexpr std::size_t smallest_chunk = std::size_t{16} << 10U;

  struct site {
    call_signature signature;
    payload buffer;
    /// The chunks of this rank, from this hop on, go to their own place in `buffer`.
    std::uint32_t from = 0;
    std::uint32_t first_hop = 0;
    std::size_t chunks_placed = 0;
  };

  void expect(call_id id, site where);

  /// Returns how many chunks were given a place.
  std::size_t forget(call_id id);
  void forget_all();

  /// If `mail` is such a chunk, this replaces its payload, whose bytes are yet to come, and returns
  /// the new one's memory. Otherwise that is empty.
  std::span<char> place(envelope& mail);

 private:
  std::mutex mutex_;
  std::map<call_id, site> sites_;
};

}  // namespace troupe::internal
