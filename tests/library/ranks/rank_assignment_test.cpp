#include "library/ranks/rank_assignment.hpp"

#include <set>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

class assigning : public testing::Test {
 protected:
  node_index join(const communicator_options& options, const std::string& host = "10.0.0.1") {
    const node_index node = world.assign(claim_of(options, host),
                                         [this](node_index at) { return linked.contains(at); });
    linked.insert(node);
    return node;
  }

  std::string refusal_of(const communicator_options& options) {
    return error_from([&] { join(options); }, error_kind::failure);
  }

  rank_assignment world{4};
  std::set<node_index> linked;
};

TEST_F(assigning, keeps_a_launchers_rank_and_ranks_the_rest_by_host_and_task) {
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

TEST_F(assigning, names_the_ranks_that_have_not_come_and_refuses_what_does_not_fit) {
  join({.rank = 2, .task_id = "a"});
  EXPECT_EQ(world.name_of({2, 3, 4}), "ranks 0, 1, 3");
  EXPECT_THAT(refusal_of({.rank = 4}), testing::HasSubstr("rank 4 is one too many"));
  EXPECT_THAT(refusal_of({.size = 5}), testing::HasSubstr("is 5, but the Tracker's is 4"));
  EXPECT_THAT(refusal_of({.rank = 1, .task_id = "a"}), testing::HasSubstr("\"a\" is repeated"));
  EXPECT_THAT(refusal_of({.chunk_bytes = 8}), testing::HasSubstr("TROUPE_CHUNK_BYTES is 8"));
}

TEST_F(assigning, names_those_that_have_come_while_others_are_missing) {
  const node_index third = join({.rank = 3});
  const node_index first = join({.rank = 1});
  EXPECT_EQ(world.name_of({third}), "rank 3");
  EXPECT_EQ(world.name_of({third, first}), "ranks 1, 3");
  EXPECT_EQ(world.name_of({join({.task_id = "a"})}), "task id \"a\"");
  EXPECT_EQ(world.name_of({join({})}), "a process on 10.0.0.1");
  EXPECT_EQ(world.name_of({first}), "rank 1");
}

TEST_F(assigning, names_a_setting_as_either_rank_was_given_it) {
  const given_names rabit{{setting::chunk_bytes, "rabit_tree_reduce_minsize"},
                          {setting::world_size, "rabit_world_size"},
                          {setting::call_timeout, "rabit_timeout_sec"}};
  const node_index first = join({.task_id = "a", .chunk_bytes = 8, .given_names = rabit});
  const node_index second = join({.task_id = "b", .chunk_bytes = 8});
  EXPECT_EQ(world.setting_name_at(first, setting::call_timeout), "rabit_timeout_sec");
  EXPECT_EQ(world.setting_name_at(second, setting::call_timeout), "TROUPE_CALL_TIMEOUT");
  EXPECT_THAT(refusal_of({}), testing::HasSubstr("rabit_tree_reduce_minsize is 524288"));
  EXPECT_THAT(refusal_of({.size = 5}), testing::HasSubstr("(TROUPE_WORLD_SIZE) is 5"));
  EXPECT_THAT(refusal_of({.size = 5, .given_names = rabit}),
              testing::HasSubstr("(rabit_world_size) is 5"));
}

}  // namespace
}  // namespace troupe::internal
