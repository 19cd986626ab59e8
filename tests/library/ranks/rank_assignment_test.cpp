#include "library/ranks/rank_assignment.hpp"

#include <set>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

class seats : public testing::Test {
 protected:
  node_index join(const communicator_options& options, const std::string& host = "10.0.0.1") {
    const node_index seat =
        world.seat(claim_of(options, host), [this](node_index at) { return linked.contains(at); });
    linked.insert(seat);
    return seat;
  }

  std::string refusal_of(const communicator_options& options) {
    return error_from([&] { join(options); }, error_kind::failure);
  }

  seating world{4};
  std::set<node_index> linked;
};

TEST_F(seats, keep_a_launchers_rank_and_rank_the_rest_by_host_and_task) {
  const node_index far = join({.task_id = "1"}, "10.0.0.10");
  const node_index tenth = join({.task_id = "10"}, "10.0.0.9");
  const node_index numbered = join({.rank = 1, .task_id = "0"}, "10.0.0.1");
  const node_index ninth = join({.task_id = "9"}, "10.0.0.9");
  EXPECT_THAT(world.assign_ranks(), testing::ElementsAre(ninth, numbered, tenth, far));

  linked.erase(ninth);
  EXPECT_THAT(refusal_of({.task_id = "new"}), testing::HasSubstr("\"new\" is one rank too many"));
  EXPECT_EQ(join({.task_id = "9"}, "10.0.0.200"), ninth);
  EXPECT_THAT(world.assign_ranks(), testing::ElementsAre(ninth, numbered, tenth, far));
  EXPECT_EQ(world.name_of({ninth}), "rank 0 (task id \"9\")");
}

TEST_F(seats, name_the_ranks_that_have_not_come_and_refuse_what_does_not_fit) {
  join({.rank = 2, .task_id = "a"});
  EXPECT_EQ(world.name_of({2, 3, 4}), "ranks 0, 1, 3");
  EXPECT_THAT(refusal_of({.rank = 4}), testing::HasSubstr("rank 4 is one too many"));
  EXPECT_THAT(refusal_of({.size = 5}), testing::HasSubstr("is 5, but the Tracker's is 4"));
  EXPECT_THAT(refusal_of({.rank = 1, .task_id = "a"}), testing::HasSubstr("\"a\" is repeated"));
  EXPECT_THAT(refusal_of({.chunk_bytes = 8}), testing::HasSubstr("rabit_tree_reduce_minsize is 8"));
}

}  // namespace
}  // namespace troupe::internal
