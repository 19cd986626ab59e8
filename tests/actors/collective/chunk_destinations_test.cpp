#include "actors/collective/chunk_destinations.hpp"

#include "actors/collective/collective.hpp"
#include "messages/buffer_pool.hpp"
#include "tests/support/fake_context.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// Rank 1 of 2, which has entered an allreduce on the ring.
class placed_chunks : public testing::Test {
 protected:
  static constexpr std::size_t half = 8192;

  placed_chunks() {
    std::ranges::fill(buffer.writable<float>(), 1.0F);
    logic.on(worker_at{1}, message::collective_call{{}, call, buffer});
  }

  envelope chunk_from(std::uint32_t rank, std::uint32_t hop, std::uint64_t first) {
    return {
        1, collective_at{rank}, collective_at{1},
        message::chunk{{}, call, hop, first, false, pool.copy_of<float>(std::vector(half, 1.0F))}};
  }

  bool is_placed(envelope mail) { return !destinations->place(mail).empty(); }

  void deliver(envelope mail) {
    logic.on(mail.from, std::get<message::chunk>(std::move(mail.body)));
  }

  const call_signature call{.algorithm = collective_algorithm::ring, .count = 2 * half};
  buffer_pool pool;
  payload buffer = pool.allocate<float>(2 * half);
  std::shared_ptr<chunk_destinations> destinations = std::make_shared<chunk_destinations>();
  collective logic{1, neighbours_of(1, 2), std::nullopt, {}, {.destinations = destinations}};
  fake_context context{logic};
};

TEST_F(placed_chunks, land_in_the_buffer_until_the_call_ends) {
  deliver(chunk_from(0, 0, half));
  envelope sum = chunk_from(0, 1, 0);
  const std::span<char> place = destinations->place(sum);
  EXPECT_EQ(place.data(), buffer.view<char>().data());
  EXPECT_EQ(place.size(), half * sizeof(float));
  deliver(std::move(sum));
  EXPECT_TRUE(std::holds_alternative<message::collective_result>(context.sent.back().body));
  EXPECT_FALSE(is_placed(chunk_from(0, 1, 0)));
}

TEST_F(placed_chunks, are_only_those_to_copy_of_the_same_call_within_its_bounds) {
  EXPECT_FALSE(is_placed(chunk_from(0, 0, half)));
  EXPECT_FALSE(is_placed(chunk_from(2, 1, 0)));
  EXPECT_FALSE(is_placed(chunk_from(0, 1, half + 1)));
  EXPECT_FALSE(is_placed(chunk_from(0, 1, std::uint64_t{1} << 62U)));
  envelope other = chunk_from(0, 1, 0);
  std::get<message::chunk>(other.body).signature.operation = reduce_op::max;
  EXPECT_FALSE(is_placed(other));
}

TEST_F(placed_chunks, keep_a_call_from_ending_while_one_too_many_is_arriving) {
  deliver(chunk_from(0, 0, half));
  EXPECT_TRUE(is_placed(chunk_from(0, 1, 0)));
  EXPECT_THAT(error_from([&] { deliver(chunk_from(0, 1, 0)); }, error_kind::failure),
              testing::HasSubstr("no part of"));
}

}  // namespace
}  // namespace troupe::internal
