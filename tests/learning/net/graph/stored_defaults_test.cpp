#include "learning/net/graph/stored_defaults.hpp"

#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

TEST(stored_defaults, a_layer_gains_the_options_that_it_lacks) {
  const job_identity stored{{"model.layers[0].type", R"("fm")"},
                            {"model.layers[1].type", R"("max_pool")"},
                            {"model.layers[1].padding", "[1,1]"},
                            {"model.layers[2].type", R"("avg_pool")"},
                            {"model.layers[2].ceil_mode", "true"}};
  job_identity expected = stored;
  expected.insert({{"model.layers[1].ceil_mode", "false"},
                   {"model.layers[2].count_include_pad", "true"},
                   {"model.layers[2].padding", "[0,0]"}});
  EXPECT_EQ(with_defaults(stored), expected);
  EXPECT_EQ(with_defaults(expected), expected);
}

TEST(stored_defaults, so_does_the_optimizer_of_the_job_and_that_of_a_table) {
  const job_identity filled = with_defaults(
      {{"train.optimizer.type", R"("adam")"},
       {"train.optimizer.lr", "0.5"},
       {"optimizer of layer wide", R"({"beta":1.0,"l1":0.0,"l2":0.0,"lr":0.01,"type":"ftrl"})"}});
  EXPECT_EQ(filled.at("train.optimizer.amsgrad"), "false");
  EXPECT_EQ(filled.at("train.optimizer.lr"), "0.5");
  EXPECT_EQ(filled.at("optimizer of layer wide"),
            R"({"beta":1.0,"l1":0.0,"l2":0.0,"lr":0.01,"type":"ftrl","weight_decay":0.0})");
}

TEST(stored_defaults, unknown_types_and_damaged_values_stay_as_they_are) {
  const job_identity stored{{"model.layers[0].type", R"("acme:swish")"},
                            {"model.layers[1].type", "{"},
                            {"train.optimizer.type", "7"},
                            {"optimizer of layer a", R"({"type": "acme:lion"})"},
                            {"optimizer of layer b", "[\xff"}};
  EXPECT_EQ(with_defaults(stored), stored);
}

}  // namespace
}  // namespace troupe::internal
