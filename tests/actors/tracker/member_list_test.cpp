#include "actors/tracker/member_list.hpp"

#include <gmock/gmock.h>

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

/// Its rejoin timeout is 30s.
member_list three_members() {
  return member_list({.nodes = {{"head"}, {"w1"}, {"w2"}}});
}

TEST(member_list, waits_for_all_at_first_and_later_until_the_rejoin_timeout) {
  member_list nodes = three_members();
  nodes.join(0, {});
  EXPECT_THAT(nodes.awaited(1h), ElementsAre(1, 2));
  nodes.join(1, {.last_generation = 4});
  EXPECT_THAT(nodes.awaited(29s), ElementsAre(2));
  nodes.lose(1, 20s);
  EXPECT_THAT(nodes.awaited(49s), ElementsAre(1));
  EXPECT_THAT(nodes.awaited(50s), IsEmpty());
}

TEST(member_list, does_not_wait_for_a_node_that_left_on_purpose) {
  member_list nodes = three_members();
  for (const node_index node : {0, 1, 2})
    nodes.join(node, {{.build = "1", .instruction_set = node == 2 ? "avx" : "avx2"}});
  EXPECT_EQ(nodes.difference_from_tracker(1), "");
  EXPECT_EQ(nodes.difference_from_tracker(2),
            "node w2 runs 1 on avx, but node head runs 1 on avx2");
  nodes.mark_under_way();
  nodes.mark_leaving(1);
  nodes.lose(1, 0s);
  EXPECT_THAT(nodes.awaited(0s), IsEmpty());
  nodes.join(1, {});
  EXPECT_FALSE(nodes.is_leaving(1));
}

}  // namespace
}  // namespace troupe::internal
