// The tree of two ranks, in one step instead of two: each sends its input to the other, and both
// combine rank 1's elements into rank 0's. The buffer is never sent, so it can be written at once.

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

class rank_pair final : public pipeline {
 public:
  rank_pair(message::collective_call&& entered, pipeline_setup&& setup)
      : pipeline(std::move(entered), std::move(setup)) {
    const range all{0, count()};
    will_send(own().next, all);
    will_receive(own().next, all);
    send(own().next, 0, all);
  }

 private:
  bool consume(std::uint32_t /*from*/, std::uint32_t /*hop*/, range elements,
               const payload& data) override {
    // The order of operands shows in a NaN's bits.
    if (own().rank == 0)
      combine_in(elements, data);
    else
      combine_in_reversed(elements, data);
    return true;
  }
};

}  // namespace

std::unique_ptr<pipeline> make_pair_allreduce(message::collective_call&& call,
                                              pipeline_setup&& setup) {
  return std::make_unique<rank_pair>(std::move(call), std::move(setup));
}

}  // namespace troupe::internal
