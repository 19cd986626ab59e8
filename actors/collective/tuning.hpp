#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "messages/collectives.hpp"

namespace troupe::internal {

/// All ranks must have the same tuning.
struct collective_tuning {
  std::size_t chunk_bytes = std::size_t{256} << 10U;
  /// Of one call, to and from all of a rank's neighbours together.
  std::size_t bytes_in_flight = std::size_t{16} << 20U;
  /// The ring is used above this many elements, or else above `largest_tree_bytes`.
  std::optional<std::uint64_t> ring_above_count;
  /// No call ends before all ranks are known to have made the same one. A job's calls all come from
  /// one plan, and do without this.
  bool awaits_agreement = false;

  /// The ring's hops grow with the ranks, and each must carry enough to pay for itself.
  static std::size_t largest_tree_bytes(std::size_t ranks) {
    return std::min(ranks * ranks * (std::size_t{16} << 10U), std::size_t{1} << 20U);
  }

  bool takes_ring(const call_signature& call, std::size_t ranks) const {
    if (call.algorithm != collective_algorithm::by_size)
      return call.algorithm == collective_algorithm::ring;
    return ring_above_count ? call.count > *ring_above_count
                            : call.count * call.element.bytes > largest_tree_bytes(ranks);
  }

  /// The share of `bytes_in_flight` for one direction between two ranks. Ring and tree together
  /// give a rank four neighbours each way; all-to-all and transfers may reach all `ranks`.
  std::size_t window_bytes(collective_kind kind, std::size_t ranks) const {
    const bool reaches_all =
        kind == collective_kind::all_to_all || kind == collective_kind::transfer;
    return bytes_in_flight / 2 / std::max<std::size_t>(4, reaches_all ? ranks - 1 : 0);
  }
};

}  // namespace troupe::internal
