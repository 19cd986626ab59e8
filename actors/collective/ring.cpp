// The buffer is cut into n segments, and rank r owns segment r. A segment makes up to 2(n - 1)
// hops, each from a rank to the next; on hop h, rank r sends segment r - 1 - h (mod n).
//
// Hops 0 to n - 2 are the reduce-scatter: the receiver adds its own elements, so segment s is
// summed in the order s + 1, s + 2, ..., s, and ends at its owner. The remaining hops are the
// allgather: the receiver copies. Each chunk moves on as soon as it has arrived.

#include <numeric>

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

class ring final : public pipeline {
 public:
  ring(message::collective_call&& entered, pipeline_setup&& setup, halves work)
      : pipeline(std::move(entered), std::move(setup)),
        adding_hops_(own().ranks - 1),
        end_hop_(work.spreads ? 2 * adding_hops_ : adding_hops_) {
    const std::uint32_t ranks = own().ranks;
    const std::vector<std::uint64_t>& sizes = call().signature.segments;
    std::vector<std::uint64_t> starts(sizes.size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), std::uint64_t{0});
    const auto segment_sent = [&](std::uint32_t hop) {
      const std::uint32_t owner = (own().rank + 2 * ranks - 1 - hop) % ranks;
      return sizes.empty() ? ring_segment(count(), ranks, owner)
                           : range{starts.at(owner), sizes[owner]};
    };
    const std::uint32_t first_hop = work.combines ? 0 : adding_hops_;
    for (std::uint32_t hop = first_hop; hop < end_hop_; ++hop) {
      will_send(own().next, segment_sent(hop));
      will_receive(own().previous, segment_sent(hop + 1));
    }
    if (work.spreads)
      will_copy({own().previous, adding_hops_});
    if (first_hop < end_hop_)
      send(own().next, first_hop, segment_sent(first_hop));
  }

 private:
  bool consume(std::uint32_t /*from*/, std::uint32_t hop, range elements,
               const payload& data) override {
    // Overwriting what we sent earlier is safe: the sum that arrives was made from it.
    if (hop < adding_hops_)
      combine_in(elements, data);
    else
      copy_in(elements, data);
    if (hop + 1 < end_hop_)
      send(own().next, hop + 1, elements);
    return true;
  }

  std::uint32_t adding_hops_;
  std::uint32_t end_hop_;
};

}  // namespace

std::unique_ptr<pipeline> make_ring(message::collective_call&& call, pipeline_setup&& setup,
                                    halves work) {
  return std::make_unique<ring>(std::move(call), std::move(setup), work);
}

}  // namespace troupe::internal
