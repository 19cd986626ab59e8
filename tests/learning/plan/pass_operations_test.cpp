#include "learning/plan/pass_operations.hpp"

#include <gmock/gmock.h>

#include "tests/learning/plan/layer_chain.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Layer a is bucket 0, b has no parameters, and c and d are bucket 1.
class step_operations : public testing::Test {
 protected:
  step_operations() { progress.begin(list); }

  std::vector<std::string> names(const std::vector<std::size_t>& indices) const {
    std::vector<std::string> result;
    result.reserve(indices.size());
    for (const std::size_t index : indices)
      result.push_back(list[index].name);
    return result;
  }

  std::vector<std::string> finish(const std::vector<std::size_t>& indices) {
    for (const std::size_t index : indices)
      progress.finish(index);
    return names(indices);
  }

  const graph model = layers_of({{100, 10}, {}, {70'000}, {10}});
  const plan layout = make_plan(model, {});
  operation_list list = training_operations(model, layout, {layout, 0, {8}});
  operation_tracker progress;
};

TEST_F(step_operations, forward_waits_only_for_its_own_bucket) {
  EXPECT_THAT(names(progress.start_exchanges()), ElementsAre("fetch bucket 0", "fetch bucket 1"));
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("take the batch"));
  EXPECT_THAT(progress.start_compute(), IsEmpty());
  progress.finish(0);
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("forward a", "forward b"));
  EXPECT_THAT(progress.start_compute(), IsEmpty());
  EXPECT_EQ(progress.pending_exchange(), &list[1]);
}

TEST_F(step_operations, a_push_is_ready_before_the_rest_of_backward) {
  finish(progress.start_exchanges());
  const std::vector<std::size_t> first_run = progress.start_compute();
  EXPECT_THAT(progress.start_exchanges(), IsEmpty());
  EXPECT_THAT(finish(first_run),
              ElementsAre("take the batch", "forward a", "forward b", "forward c", "forward d",
                          "loss", "backward d", "backward c"));
  EXPECT_THAT(finish(progress.start_exchanges()), ElementsAre("push bucket 1"));
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("backward b", "backward a"));
  EXPECT_THAT(finish(progress.start_exchanges()), ElementsAre("push bucket 0"));
  EXPECT_FALSE(progress.done());
  EXPECT_THAT(finish(progress.start_compute()), ElementsAre("read the next batch"));
  EXPECT_TRUE(progress.done());
  EXPECT_EQ(progress.pending_exchange(), nullptr);
}

TEST_F(step_operations, evaluation_pushes_nothing) {
  list = evaluation_operations(model, layout, {layout, 0, {8}});
  progress.begin(list);
  finish(progress.start_exchanges());
  EXPECT_THAT(finish(progress.start_compute()),
              ElementsAre("take the batch", "forward a", "forward b", "forward c", "forward d",
                          "loss", "read the next batch"));
  EXPECT_TRUE(progress.done());
}

}  // namespace
}  // namespace troupe::internal
