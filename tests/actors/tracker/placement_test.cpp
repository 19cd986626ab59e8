#include "actors/tracker/placement.hpp"

#include <gmock/gmock.h>

namespace troupe::internal {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

TEST(spreading, gives_each_live_node_an_even_run_of_ranks) {
  const cluster_spec cluster{std::vector<node_spec>(3), 5, 5};
  const placement all = place_actors(cluster, {0, 1, 2});
  EXPECT_THAT(all.workers, ElementsAre(0, 0, 1, 1, 2));
  EXPECT_EQ(all.servers, all.workers);
  EXPECT_THAT(place_actors(cluster, {0, 2}).workers, ElementsAre(0, 0, 0, 2, 2));
}

TEST(spreading, follows_roles_while_a_node_with_the_role_is_left) {
  const cluster_spec cluster{{{.serves = false}, {}, {.works = false}}, 3, 1};
  const placement all = place_actors(cluster, {0, 1, 2});
  EXPECT_THAT(all.workers, ElementsAre(0, 0, 1));
  EXPECT_THAT(all.servers, ElementsAre(2));
  EXPECT_THAT(place_actors(cluster, {0, 1}).servers, ElementsAre(1));
  EXPECT_THAT(place_actors(cluster, {0}).servers, ElementsAre(0));
}

TEST(spreading, neighbours_agree_with_each_other) {
  for (std::uint32_t ranks = 1; ranks <= 9; ++ranks) {
    std::size_t children = 0;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      const neighbours own = neighbours_of(rank, ranks);
      EXPECT_EQ(own.next, (rank + 1) % ranks);
      EXPECT_EQ(neighbours_of(own.next, ranks).previous, rank);
      EXPECT_EQ(own.parent == rank, rank == 0);
      EXPECT_LE(own.children.size(), 2U);
      for (const std::uint32_t child : own.children)
        EXPECT_EQ(neighbours_of(child, ranks).parent, rank);
      children += own.children.size();
    }
    EXPECT_EQ(children, ranks - 1);
  }
}

TEST(spreading, links_only_the_nodes_that_talk_and_tells_both) {
  const placement actors{{0, 1, 2, 3, 4, 5, 6}, {0, 1, 2, 3, 4, 5, 6}};
  EXPECT_THAT(peers_of(4, actors, server_reach::own_segment), ElementsAre(1, 3, 5));
  EXPECT_THAT(peers_of(4, actors, server_reach::all), ElementsAre(1, 2, 3, 5, 6));
  EXPECT_THAT(peers_of(7, actors, server_reach::all), IsEmpty());
  const placement apart{{1, 1, 2, 3}, {4, 5}};
  EXPECT_THAT(peers_of(4, apart, server_reach::own_segment), ElementsAre(1, 2));
  for (const server_reach reach : {server_reach::own_segment, server_reach::all}) {
    for (node_index node = 1; node <= 5; ++node) {
      for (const node_index other : peers_of(node, apart, reach))
        EXPECT_THAT(peers_of(other, apart, reach), Contains(node));
    }
  }
}

}  // namespace
}  // namespace troupe::internal
