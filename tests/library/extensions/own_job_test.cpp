#include "tests/library/extensions/own_job.hpp"

namespace user_program {
namespace {

using testing::HasSubstr;

TEST_F(own_job, own_parts_agree_with_the_built_in_ones_that_they_imitate) {
  const troupe::job_summary theirs = with_built_in_parts().run(folder / "theirs");
  const troupe::job_summary ours = with_own_parts().run(folder / "ours");
  EXPECT_TRUE(ours.finished);
  EXPECT_EQ(ours.steps, 30);
  EXPECT_EQ(ours.samples, 7 * 50 + 32);
  EXPECT_EQ(ours.test.at("rows"), 20);
  EXPECT_GT(ours.test.at("accuracy"), 0.8);
  EXPECT_NEAR(ours.test.at("loss"), theirs.test.at("loss"), 1e-4);
  const std::vector<std::uint8_t> image{0, 200, 30, 255, 9, 9, 140, 77, 210, 5, 60, 180};
  EXPECT_THAT(troupe::model::load(folder / "ours").predict({.image = image}),
              testing::Pointwise(testing::FloatNear(1e-4F),
                                 troupe::model::load(folder / "theirs").predict({.image = image})));
}

TEST_F(own_job, mistakes_in_a_step_end_the_job_with_their_cause) {
  const auto run = [&] { with_own_parts().run(folder / "run", {.fresh = true}); };
  script = [](troupe::training_step& step) { step.gradient("a.wieght"); };
  EXPECT_THAT(error_from(run), HasSubstr(R"(no parameter "a.wieght"; did you mean "a.weight"?)"));
  script = [](troupe::training_step& step) { step.backward(); };
  EXPECT_THAT(error_from(run, error_kind::failure), HasSubstr("needs a call of forward"));
}

}  // namespace
}  // namespace user_program
