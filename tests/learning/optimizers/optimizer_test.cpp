#include "learning/optimizers/optimizer.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/square_sum.hpp"
#include "learning/optimizers/update_policy.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::StartsWith;

std::unique_ptr<optimizer> optimizer_of(const std::string& text) {
  section options = section::parse(text, "train.optimizer");
  return make_optimizer(options);
}

/// `train` is an object that may have a `schedule` and a `clip`.
update_policy policy_of(const std::string& options, const std::string& train = "{}",
                        job_identity* identity = nullptr) {
  section keys = section::parse(train, "train");
  train_spec spec;
  spec.optimizer = section::parse(options, "train.optimizer");
  spec.schedule = keys.child("schedule");
  spec.clip = keys.child("clip");
  job_identity ignored;
  return {spec, make_optimizer(spec.optimizer), identity != nullptr ? *identity : ignored};
}

double norm_of(std::span<const float> values) {
  square_sum sum;
  sum.add(values);
  return sum.norm();
}

/// A tensor under an optimizer.
struct trained_tensor {
  trained_tensor(const std::string& options, std::vector<float> start,
                 const std::string& train = "{}")
      : rule(optimizer_of(options)),
        policy(policy_of(options, train)),
        values(std::move(start)),
        state(rule->state_names().size(), std::vector<float>(values.size())) {}

  /// Applies `gradient` in runs of at most `longest` elements.
  bool update(const std::vector<float>& gradient, std::size_t longest = 10'000) {
    const step_factors step = policy.factors(updates++, norm_of(gradient));
    std::vector<float> next(values.size(), not_a_number);
    bool finite = true;
    for (std::size_t first = 0; first < values.size(); first += longest) {
      std::vector<float*> arrays(state.size());
      for (std::size_t index = 0; index < state.size(); ++index)
        arrays[index] = &state[index][first];
      const auto run = std::span(gradient).subspan(first, std::min(longest, next.size() - first));
      finite &= policy.apply(declared, step, {updates, run, &values[first], &next[first], arrays});
    }
    values = next;
    return finite;
  }

  std::unique_ptr<optimizer> rule;
  update_policy policy;
  parameter declared;
  std::vector<float> values;
  std::vector<std::vector<float>> state;
  std::uint64_t updates = 0;
};

/// Written by make_expected.py.
const nlohmann::json& from_pytorch() {
  static const auto parsed = nlohmann::json::parse(
      contents_of(TROUPE_SOURCE_DIR "/tests/learning/optimizers/expected.json"));
  return parsed;
}

template <class Check>
void for_each_case(Check check) {
  ASSERT_FALSE(from_pytorch().at("cases").empty());
  for (const nlohmann::json& tried : from_pytorch().at("cases")) {
    const std::string options = tried.at("options").dump();
    SCOPED_TRACE(options);
    check(options, tried);
  }
}

TEST(optimizers, agree_with_pytorch) {
  for_each_case([](const std::string& options, const nlohmann::json& expected) {
    trained_tensor tensor(options, from_pytorch().at("start").get<std::vector<float>>());
    for (const nlohmann::json& gradient : from_pytorch().at("gradients"))
      EXPECT_TRUE(tensor.update(gradient.get<std::vector<float>>()));
    expect_close(tensor.values, expected.at("values").get<std::vector<double>>(), 5e-7);

    const std::vector<std::string> names = tensor.rule->state_names();
    ASSERT_EQ(names.size(), expected.at("state").size());
    for (std::size_t index = 0; index < names.size(); ++index) {
      expect_close(tensor.state[index],
                   expected.at("state").at(names[index]).get<std::vector<double>>(), 1e-6);
    }
  });
}

constexpr const char* regularised_ftrl =
    R"({"type": "ftrl", "lr": 0.1, "beta": 1, "l1": 0.5, "l2": 2})";

TEST(ftrl, follows_the_published_algorithm_from_zero) {
  constexpr std::size_t count = 45;
  trained_tensor tensor(regularised_ftrl, std::vector<float>(count));
  std::vector<double> values(count);
  std::vector<double> z(count);
  std::vector<double> n(count);
  for (const char* step : {"first", "second", "third", "fourth"}) {
    const std::vector<float> gradients = noise(count, step);
    EXPECT_TRUE(tensor.update(gradients, 19));
    for (std::size_t index = 0; index < count; ++index) {
      const double gradient = gradients[index];
      const double sigma = (std::sqrt(n[index] + gradient * gradient) - std::sqrt(n[index])) / 0.1;
      z[index] += gradient - sigma * values[index];
      n[index] += gradient * gradient;
      values[index] = std::abs(z[index]) <= 0.5 ? 0
                                                : -(z[index] - std::copysign(0.5, z[index])) /
                                                      ((1 + std::sqrt(n[index])) / 0.1 + 2);
    }
  }
  expect_close(tensor.values, values, 1e-6);
  expect_close(tensor.state[0], z, 1e-5);
  expect_close(tensor.state[1], n, 1e-6);
  EXPECT_THAT(tensor.values, testing::Contains(0));
}

TEST(ftrl, goes_on_from_the_values_that_it_is_given) {
  for (const char* options : {regularised_ftrl, R"({"type": "ftrl", "lr": 1e-7})"}) {
    trained_tensor tensor(options, {0.5, -0.25, 2, 0});
    EXPECT_TRUE(tensor.update({1e-6F, 1e-6F, 0, 0}));
    expect_close(tensor.values, std::vector<double>{0.5, -0.25, 2, 0}, 1e-6);
    for (const float special : {not_a_number, infinite, 1e30F})
      EXPECT_FALSE(trained_tensor(options, {1}).update({special}));
  }
}

TEST(ftrl, keeps_its_values_when_its_options_change) {
  trained_tensor tensor(R"({"type": "ftrl", "lr": 0.5})", {0, 0});
  tensor.update({2, -3});
  tensor.policy = policy_of(R"({"type": "ftrl", "lr": 0.01, "beta": 1, "l1": 0.1, "l2": 3})");
  tensor.update({0, 0});
  expect_close(tensor.values, std::vector<double>{-0.5, 0.5}, 1e-6);
}

TEST(optimizers, give_the_same_bits_wherever_a_tensor_is_cut) {
  for_each_case([](const std::string& options, const nlohmann::json&) {
    for (const std::size_t longest : {1, 3, 7, 17, 45}) {
      trained_tensor whole(options, noise(211, "values"));
      trained_tensor cut(options, whole.values);
      for (const char* step : {"first", "second", "third"}) {
        whole.update(noise(211, step));
        cut.update(noise(211, step), longest);
      }
      EXPECT_TRUE(same_bits(cut.values, whole.values)) << longest;
      EXPECT_EQ(cut.state, whole.state) << longest;
    }
  });
}

TEST(optimizers, report_a_gradient_that_is_not_finite) {
  for_each_case([](const std::string& options, const nlohmann::json&) {
    for (const std::size_t place : {0, 20, 36}) {
      for (const float special : {not_a_number, infinite, -infinite}) {
        std::vector<float> gradient = noise(37, "gradient");
        gradient[place] = special;
        EXPECT_FALSE(trained_tensor(options, noise(37, "values")).update(gradient)) << place;
      }
    }
  });
  EXPECT_FALSE(trained_tensor(R"({"type": "sgd", "lr": 0})", {1}).update({infinite}));
}

TEST(optimizers, report_values_and_state_that_overflow) {
  EXPECT_FALSE(trained_tensor(R"({"type": "sgd", "lr": 1e20})", {0}).update({1e30F}));
  EXPECT_FALSE(trained_tensor(R"({"type": "adam"})", {0}).update({1e30F}));
  trained_tensor tensor(R"({"type": "sgd", "lr": 0, "momentum": 0.9})", {0});
  EXPECT_TRUE(tensor.update({3e38F}));
  EXPECT_FALSE(tensor.update({3e38F}));
}

TEST(optimizers, leave_subnormals_on_for_their_caller) {
  for_each_case([](const std::string& options, const nlohmann::json&) {
    trained_tensor(options, {1}).update({1});
    std::vector<float> tiny{0x1p-149F};
    add(tiny, tiny, tiny);
    EXPECT_TRUE(same_bits(tiny, std::vector{0x1p-148F}));
  });
}

TEST(optimizers, refuse_bad_options) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({})", "type"},
      {R"({"type": "adma"})", "type"},
      {R"({"type": "sgd", "lr": -1})", "lr"},
      {R"({"type": "sgd", "lr": 1e300})", "lr"},
      {R"({"type": "sgd", "nesterov": true})", "nesterov"},
      {R"({"type": "sgd", "nesterov": true, "momentum": 0.9, "dampening": 0.1})", "nesterov"},
      {R"({"type": "adam", "betas": [0.9, 1]})", "betas"},
      {R"({"type": "ftrl", "lr": 0})", "lr"},
      {R"({"type": "adagrad", "lr_decay": -1})", "lr_decay"},
      {R"({"type": "adamax", "betas": [1, 0.9]})", "betas"},
      {R"({"type": "adamw", "amsgrad": 1})", "amsgrad"},
      {R"({"type": "adadelta", "rho": 1.5})", "rho"},
      {R"({"type": "rmsprop", "alpha": 1.5})", "alpha"},
      {R"({"type": "ftrl", "weight_decay": -1})", "weight_decay"},
      {R"({"type": "adam", "momentum": 0.9})", "momentum"},
  };
  for (const auto& tried : cases) {
    EXPECT_THAT(error_from([&] { optimizer_of(tried.first); }),
                StartsWith("train.optimizer." + tried.second));
  }
}

TEST(optimizers, enter_later_options_in_the_identity_only_when_they_are_set) {
  const std::string adam = R"("betas":[0.9,0.999],"eps":1e-08,"lr":0.001,"type":"adam",)";
  const std::string ftrl = R"("beta":0.0,"l1":0.0,"l2":0.0,"lr":0.01,"type":"ftrl")";
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"type": "adam"})", adam + R"("weight_decay":0.0)"},
      {R"({"type": "adam", "amsgrad": false})", adam + R"("weight_decay":0.0)"},
      {R"({"type": "adam", "amsgrad": true})",
       R"("amsgrad":true,)" + adam + R"("weight_decay":0.0)"},
      {R"({"type": "ftrl"})", ftrl},
      {R"({"type": "ftrl", "weight_decay": 0})", ftrl},
      {R"({"type": "ftrl", "weight_decay": 0.5})", ftrl + R"(,"weight_decay":0.5)"},
  };
  for (const auto& [text, members] : cases) {
    section options = section::parse(text);
    make_optimizer(options);
    EXPECT_EQ(options.canonical(), "{" + members + "}");
  }
}

TEST(optimizers, can_be_registered_once_under_a_free_name) {
  const auto heavy = [](section& options) {
    return optimizer_of(
        fmt::format(R"({{"type": "sgd", "lr": {}}})", 2 * options.number("lr", {})));
  };
  static const bool registered = (register_optimizer_type("doubled", heavy), true);
  ASSERT_TRUE(registered);
  trained_tensor tensor(R"({"type": "doubled", "lr": 1})", {0},
                        R"({"schedule": {"type": "linear", "period": 1, "final_lr": 0.25}})");
  tensor.update({1});
  tensor.update({1});
  EXPECT_EQ(tensor.values, std::vector{-2.5F});
  EXPECT_THAT(error_from([] { optimizer_of(R"({"type": "doubled", "lr": 1, "eps": 1})"); }),
              StartsWith("train.optimizer.eps"));
  for (const char* name : {"doubled", "adam"})
    EXPECT_THAT(error_from([&] { register_optimizer_type(name, heavy); }),
                testing::HasSubstr("taken"));
}

TEST(rmsprop, stays_finite_when_centered_under_a_steady_gradient) {
  trained_tensor tensor(R"({"type": "rmsprop", "alpha": 0.7, "centered": true})",
                        noise(99, "values"));
  for (int step = 0; step < 200; ++step)
    ASSERT_TRUE(tensor.update(noise(99, "gradient"))) << step;
}

TEST(ftrl, scales_its_rate_and_penalties_and_rests_at_a_rate_of_zero) {
  trained_tensor plain(R"({"type": "ftrl", "lr": 0.25, "l1": 0.25, "l2": 2})", {1, -2});
  trained_tensor scaled(R"({"type": "ftrl", "lr": 0.5, "l1": 0.125, "l2": 1, "weight_decay": 0.5})",
                        plain.values, R"({"schedule": {"type": "linear", "period": 1}})");
  scaled.declared.settings = {.rate_scale = 0.5, .decay_scale = 2};
  plain.update({3 + 1, 5 - 2});
  scaled.update({3, 5});
  EXPECT_TRUE(scaled.update({7, 7}));
  EXPECT_EQ(scaled.values, plain.values);
  EXPECT_EQ(scaled.state, plain.state);
  EXPECT_FALSE(scaled.update({7, infinite}));
  EXPECT_TRUE(scaled.rule->derives_values_from_state());
  EXPECT_FALSE(optimizer_of(R"({"type": "adam"})")->derives_values_from_state());
}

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

TEST(square_sum, gives_the_same_bits_in_any_order_and_grouping) {
  std::vector<float> values = noise(70'001, "values");
  long double expected = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = std::ldexp(values[index], static_cast<int>(index % 41) - 20);
    expected += static_cast<long double>(values[index]) * values[index];
  }
  const double whole = norm_of(values);
  EXPECT_NEAR(whole / static_cast<double>(std::sqrt(expected)), 1, 1e-14);
  std::ranges::sort(values);
  square_sum total;
  for (const range piece : {range{50'000, 20'001}, range{0, 7}, range{7, 49'993}}) {
    square_sum part;
    part.add(std::span(values).subspan(piece.first, piece.count));
    total.add(part);
  }
  EXPECT_EQ(total.norm(), whole);
}

TEST(square_sum, takes_every_float) {
  EXPECT_EQ(norm_of({}), 0);
  EXPECT_EQ(norm_of(std::vector{3 * 0x1p-149F, -0.0F, -4 * 0x1p-149F}), 5 * 0x1p-149);
  constexpr float largest = std::numeric_limits<float>::max();
  EXPECT_EQ(norm_of(std::vector(std::size_t{512} * 512, -largest)), 512.0 * largest);
  for (const float special : {not_a_number, infinite, -infinite})
    EXPECT_EQ(norm_of(std::vector{1.0F, special}), infinite);
}

}  // namespace
}  // namespace troupe::internal
