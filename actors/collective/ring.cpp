// The buffer is cut into n segments, and rank r owns segment r. A segment makes up to 2(n - 1)
// hops, each from a rank to the next; on hop h, rank r sends segment r - 1 - h (mod n).
//
// Hops 0 to n - 2 are the reduce-scatter: the receiver adds its own elements, so segment s is
// summed in the order s + 1, s + 2, ..., s, and ends at its owner. The remaining hops are the
// allgather: the receiver copies. Each chunk moves on as soon as it has arrived.

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

class ring final : public pipeline {
 public:
  ring(const neighbours& seat, collective_kind kind, message::collective_call call,
       collective_tuning tuning, pipeline_outlet outlet)
      : pipeline(std::move(call), tuning, std::move(outlet)),
        next_(seat.next),
        adding_hops_(seat.ranks - 1),
        end_hop_(kind == collective_kind::reduce_scatter ? adding_hops_ : 2 * adding_hops_) {
    const auto segment_sent = [&](std::uint32_t hop) {
      return ring_segment(count(), seat.ranks, (seat.rank + 2 * seat.ranks - 1 - hop) % seat.ranks);
    };
    const std::uint32_t first_hop = kind == collective_kind::allgather ? adding_hops_ : 0;
    for (std::uint32_t hop = first_hop; hop < end_hop_; ++hop) {
      will_send(next_, segment_sent(hop));
      will_receive(seat.previous, segment_sent(hop + 1));
    }
    announce(seat, segment_sent(first_hop).count > 0, segment_sent(first_hop + 1).count > 0);
    if (first_hop < end_hop_)
      send(next_, first_hop, segment_sent(first_hop));
  }

 private:
  bool consume(std::uint32_t /*from*/, std::uint32_t hop, range elements,
               const payload& data) override {
    // Overwriting what we sent earlier is safe: the sum that arrives was made from it.
    if (hop < adding_hops_)
      add_in(elements, data);
    else
      copy_in(elements, data);
    if (hop + 1 < end_hop_)
      send(next_, hop + 1, elements);
    return true;
  }

  std::uint32_t next_;
  std::uint32_t adding_hops_;
  std::uint32_t end_hop_;
};

}  // namespace

std::unique_ptr<pipeline> make_ring(const neighbours& seat, message::collective_call call,
                                    collective_tuning tuning, pipeline_outlet outlet) {
  const collective_kind kind = call.signature.kind;
  return std::make_unique<ring>(seat, kind, std::move(call), tuning, std::move(outlet));
}

}  // namespace troupe::internal
