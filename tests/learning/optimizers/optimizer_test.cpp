#include "learning/optimizers/optimizer.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "learning/kernels/elementwise.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::StartsWith;

std::unique_ptr<optimizer> optimizer_of(const std::string& text) {
  section options = section::parse(text, "train.optimizer");
  return make_optimizer(options);
}

/// A tensor under an optimizer.
struct trained_tensor {
  trained_tensor(const std::string& options, std::vector<float> start)
      : rule(optimizer_of(options)),
        values(std::move(start)),
        state(rule->state_names().size(), std::vector<float>(values.size())) {}

  /// Applies `gradient` in runs of at most `longest` elements.
  bool update(const std::vector<float>& gradient, std::size_t longest = 1000) {
    ++updates;
    std::vector<float> next(values.size(), not_a_number);
    bool finite = true;
    for (std::size_t first = 0; first < values.size(); first += longest) {
      std::vector<float*> arrays(state.size());
      for (std::size_t index = 0; index < state.size(); ++index)
        arrays[index] = &state[index][first];
      const auto run = std::span(gradient).subspan(first, std::min(longest, next.size() - first));
      finite &= rule->apply({updates, run, &values[first], &next[first], arrays});
    }
    values = next;
    return finite;
  }

  std::unique_ptr<optimizer> rule;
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
  tensor.rule = optimizer_of(R"({"type": "ftrl", "lr": 0.01, "beta": 1, "l1": 0.1, "l2": 3})");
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
      {R"({"type": "adam", "momentum": 0.9})", "momentum"},
  };
  for (const auto& tried : cases) {
    EXPECT_THAT(error_from([&] { optimizer_of(tried.first); }),
                StartsWith("train.optimizer." + tried.second));
  }
}

}  // namespace
}  // namespace troupe::internal
