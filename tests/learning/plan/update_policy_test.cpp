#include "learning/plan/update_policy.hpp"

#include <cmath>

#include "tests/learning/optimizers/trained_tensor.hpp"

namespace troupe::internal {
namespace {

using testing::StartsWith;

TEST(update_policy, agrees_with_pytorch_under_a_schedule_scales_and_clipping) {
  const nlohmann::json& policy = from_pytorch().at("policy");
  for_each_case([&](const std::string& options, const nlohmann::json& expected) {
    trained_tensor tensor(options, from_pytorch().at("start").get<std::vector<float>>(),
                          policy.dump());
    tensor.declared.settings = {.rate_scale = policy.at("lr_scale"),
                                .decay_scale = policy.at("weight_decay_scale")};
    for (const nlohmann::json& gradient : from_pytorch().at("gradients"))
      EXPECT_TRUE(tensor.update(gradient.get<std::vector<float>>()));
    expect_close(tensor.values, expected.at("values_under_policy").get<std::vector<double>>(),
                 5e-7);
  });
}

constexpr const char* decaying_adam = R"({"type": "adam", "weight_decay": 0.1})";
constexpr const char* tight_policy =
    R"({"clip": {"value": 0.01, "norm": 1}, "schedule": {"type": "fixed", "warmup": 9}})";

TEST(update_policy, clips_long_runs_as_short_ones_and_hides_no_bad_gradient) {
  trained_tensor whole(decaying_adam, noise(5000, "values"), tight_policy);
  trained_tensor cut(decaying_adam, whole.values, tight_policy);
  for (const char* step : {"first", "second"}) {
    EXPECT_TRUE(whole.update(noise(5000, step)));
    cut.update(noise(5000, step), 77);
  }
  EXPECT_TRUE(same_bits(cut.values, whole.values));
  EXPECT_EQ(cut.state, whole.state);
  for (const float special : {not_a_number, infinite, -infinite}) {
    for (const char* train : {R"({"clip": {"value": 1}})", R"({"clip": {"norm": 1}})"})
      EXPECT_FALSE(trained_tensor(decaying_adam, {1, 1}, train).update({1, special}));
  }
}

TEST(update_policy, keeps_frozen_tensors_and_running_statistics_from_the_optimizer) {
  trained_tensor tensor(decaying_adam, {4, -8}, tight_policy);
  EXPECT_TRUE(update_policy::counts_in_norm(tensor.declared));
  for (const std::optional<float> averaging : {std::optional<float>(), std::optional(0.25F)}) {
    tensor.declared = {.settings = {.frozen = true}, .averaging = averaging};
    EXPECT_TRUE(tensor.update({8, 8}));
    EXPECT_THAT(tensor.values, testing::ElementsAre(4, -8));
    EXPECT_FALSE(update_policy::counts_in_norm(tensor.declared));
  }
  tensor.declared.settings.frozen = false;
  EXPECT_TRUE(tensor.update({8, 8}));
  EXPECT_THAT(tensor.values, testing::ElementsAre(5, -4));
  EXPECT_THAT(tensor.state, testing::Each(testing::Each(0)));
  EXPECT_FALSE(update_policy::counts_in_norm(tensor.declared));
  EXPECT_FALSE(tensor.update({8, infinite}));
}

double scheduled_rate(const std::string& schedule, std::uint64_t step) {
  return 0.1 * policy_of(R"({"type": "sgd", "lr": 0.1})", R"({"schedule": )" + schedule + "}")
                   .factors(step)
                   .rate_scale;
}

TEST(schedules, follow_their_formulas) {
  const std::vector<std::tuple<std::string, std::uint64_t, double>> cases{
      {R"({})", 250, 0.1},
      {R"({"type": "fixed"})", 250, 0.1},
      {R"({"type": "step", "period": 100, "gamma": 0.5})", 250, 0.025},
      {R"({"type": "exponential", "period": 100})", 250, 0.0176777},
      {R"({"type": "linear", "period": 100, "final_lr": 0.02})", 25, 0.08},
      {R"({"type": "linear", "period": 100, "final_lr": 0.02})", 250, 0.02},
      {R"({"type": "inverse", "gamma": 0.012, "power": 1.5})", 250, 0.0125},
      {R"({"type": "inverse_time", "period": 100})", 250, 0.0285714},
      {R"({"type": "milestones", "steps": [5, 9], "lrs": [0.3, 0.02]})", 4, 0.1},
      {R"({"type": "milestones", "steps": [5, 9], "lrs": [0.3, 0.02]})", 5, 0.3},
      {R"({"type": "milestones", "steps": [5, 9], "lrs": [0.3, 0.02]})", 250, 0.02},
      {R"({"type": "cosine", "period": 100, "final_lr": 0.02})", 250, 0.02},
      {R"({"type": "step", "period": 100, "gamma": 0.5, "warmup": 502})", 250, 0.0125},
  };
  for (const auto& [schedule, step, rate] : cases)
    EXPECT_NEAR(scheduled_rate(schedule, step), rate, 5e-8) << schedule;
}

TEST(schedules, plateau_follows_the_cuts_and_not_the_step) {
  const auto schedule_of = [](const std::string& options) {
    return rate_schedule(section::parse(R"({"type": "plateau")" + options + "}"), 0.1);
  };
  EXPECT_EQ(schedule_of("").patience(), 1U);
  EXPECT_EQ(schedule_of("").scale(500, 0), 1);
  EXPECT_DOUBLE_EQ(schedule_of("").scale(0, 2), 0.01);
  const rate_schedule floored = schedule_of(R"(, "gamma": 0.5, "min_lr": 0.02, "warmup": 4)");
  EXPECT_DOUBLE_EQ(floored.scale(1, 1), 0.25);
  EXPECT_DOUBLE_EQ(floored.scale(9, 3), 0.2);
  EXPECT_THROW(schedule_of(R"(, "min_lr": 0.2)"), error);
}

TEST(schedules, agree_with_pytorch) {
  ASSERT_FALSE(from_pytorch().at("schedules").empty());
  for (const nlohmann::json& tried : from_pytorch().at("schedules")) {
    std::uint64_t step = 0;
    for (const double rate : tried.at("rates"))
      EXPECT_NEAR(scheduled_rate(tried.at("options").dump(), step++), rate, 1e-12) << tried;
  }
}

TEST(update_policy, enters_just_what_has_an_effect_in_the_identity) {
  const auto identity_of = [](const std::string& train) {
    job_identity identity;
    policy_of(decaying_adam, train, &identity);
    return identity;
  };
  EXPECT_EQ(identity_of(R"({"schedule": {"type": "fixed"}, "clip": {}})"), job_identity());
  EXPECT_EQ(identity_of(tight_policy),
            (job_identity{{"train.clip.norm", "1"},
                          {"train.clip.value", "0.01"},
                          {"train.schedule", R"({"type":"fixed","warmup":9})"}}));
  EXPECT_NE(identity_of(R"({"schedule": {"type": "milestones", "steps": [1, 2]}})"),
            identity_of(R"({"schedule": {"type": "milestones", "steps": [1, 3]}})"));
}

TEST(update_policy, refuses_bad_options) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("schedule": {"warmup": 5})", "schedule.type"},
      {R"("schedule": {"type": "cosin"})", "schedule.type"},
      {R"("schedule": {"type": "cosine"})", "schedule.period"},
      {R"("schedule": {"type": "step", "period": 0})", "schedule.period"},
      {R"("schedule": {"type": "step", "period": 1, "gamma": 2})", "schedule.gamma"},
      {R"("schedule": {"type": "fixed", "period": 1})", "schedule.period"},
      {R"("schedule": {"type": "linear", "period": 1, "final_lr": 1})", "schedule.final_lr"},
      {R"("schedule": {"type": "milestones", "steps": []})", "schedule.steps"},
      {R"("schedule": {"type": "milestones", "steps": [2, 2]})", "schedule.steps"},
      {R"("schedule": {"type": "milestones", "steps": [1, 2], "lrs": [0]})", "schedule.lrs"},
      {R"("schedule": {"type": "milestones", "steps": [1], "lrs": [0], "gamma": 1})", "schedule:"},
      {R"("clip": {"norm": 0})", "clip.norm"},
      {R"("clip": {"value": -1})", "clip.value"},
      {R"("clip": {"max_norm": 1})", "clip.max_norm"},
  };
  for (const auto& tried : cases) {
    EXPECT_THAT(
        error_from([&] { policy_of(R"({"type": "sgd", "lr": 0})", "{" + tried.first + "}"); }),
        StartsWith("train." + tried.second));
  }
}

}  // namespace
}  // namespace troupe::internal
