#include "actors/worker/pooled_buffers.hpp"

#include <gmock/gmock.h>

namespace troupe::internal {
namespace {

TEST(pooled_buffers, a_round_keeps_its_room_for_gradients_between_operations) {
  const plan layout{.buckets = {{.count = 5}}, .lookups = {{.tables = {0, 1}}}};
  const auto pool = std::make_shared<buffer_pool>();
  round_payloads payloads(layout);
  payloads.rows[0] = {pool->allocate<float>(2), pool->allocate<float>(3)};
  const table_place second{0, 1};
  {
    pooled_buffers earlier(layout, *pool, payloads);
    std::ranges::fill(earlier.gradients(0), 1.0F);
    std::ranges::fill(earlier.row_gradients(second), 2.0F);
  }
  pooled_buffers later(layout, *pool, payloads);
  later.gradients(0)[4] += 1;
  later.row_gradients(second)[0] += 1;
  const auto sent = [](const payload& data) {
    return std::vector(data.view<float>().begin(), data.view<float>().end());
  };
  EXPECT_THAT(sent(payloads.gradients[0]), testing::ElementsAre(1, 1, 1, 1, 2));
  EXPECT_THAT(sent(payloads.row_gradients[0][1]), testing::ElementsAre(3, 2, 2));
}

}  // namespace
}  // namespace troupe::internal
