// Input and buffer are each n equal blocks. Rank r sends block s of its input straight to rank s,
// which puts it in block r of its buffer.

#include "actors/collective/pipeline.hpp"

namespace troupe::internal {
namespace {

class all_to_all final : public pipeline {
 public:
  all_to_all(message::collective_call&& entered, pipeline_setup&& setup)
      : pipeline(std::move(entered), std::move(setup)), block_size_(count() / own().ranks) {
    for (std::uint32_t rank = 0; rank < own().ranks; ++rank) {
      if (rank == own().rank) {
        copy_in(block(rank), call().input.part<char>(bytes_of(block(rank))));
        continue;
      }
      will_send(rank, block(rank));
      will_receive(rank, block(rank));
      send(rank, 0, block(rank));
    }
  }

 private:
  range block(std::uint32_t rank) const { return {rank * block_size_, block_size_}; }

  bool consume(std::uint32_t from, std::uint32_t /*hop*/, range elements,
               const payload& data) override {
    if (overlap(elements, block(own().rank)) != elements)
      throw failure("a neighbour sent another rank's block of {}", describe(call().signature));
    copy_in({block(from).first + elements.first % block_size_, elements.count}, data);
    return true;
  }

  std::size_t block_size_;
};

}  // namespace

std::unique_ptr<pipeline> make_all_to_all(message::collective_call&& call, pipeline_setup&& setup) {
  return std::make_unique<all_to_all>(std::move(call), std::move(setup));
}

}  // namespace troupe::internal
