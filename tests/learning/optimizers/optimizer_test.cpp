#include "learning/optimizers/optimizer.hpp"

#include <cmath>

#include "learning/kernels/elementwise.hpp"
#include "tests/learning/optimizers/trained_tensor.hpp"

namespace troupe::internal {
namespace {

using testing::StartsWith;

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

TEST(optimizers, enter_each_declared_default_in_the_identity) {
  for (const optimizer_type& type : built_in_optimizers()) {
    section options;
    type.make(options);
    EXPECT_EQ(options.canonical(), defaults_of(type.options)) << type.name;
  }
  section adam = section::parse(R"({"type": "adam", "amsgrad": true})");
  make_optimizer(adam);
  EXPECT_EQ(adam.canonical(), R"({"amsgrad":true,"betas":[0.9,0.999],"eps":1e-08,"lr":0.001,)"
                              R"("type":"adam","weight_decay":0.0})");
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

}  // namespace
}  // namespace troupe::internal
