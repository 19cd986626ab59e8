#include <nlohmann/json.hpp>
#include <numeric>

#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"
#include "tests/learning/layers/shared_layer.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

// As in make_expected.py.
constexpr std::size_t case_rows = 5;
constexpr std::uint32_t case_keys = 7;
constexpr std::uint32_t case_fields = 3;

std::vector<float> pattern(std::size_t count, std::size_t salt, float spread = 1,
                           float centre = 0) {
  std::vector<float> values;
  for (std::size_t index = 0; index < count; ++index) {
    const auto draw = static_cast<float>((index + 1) * (index + 7 + salt) * 7919 % 2039);
    values.push_back(centre + spread * (draw - 1019) / 1024);
  }
  return values;
}

void expect_folded(std::span<const float> actual, const std::vector<double>& expected) {
  const std::vector<float> weights = pattern(actual.size(), 99, 1, 2);
  for (std::size_t bin = 0; bin < expected.size(); ++bin) {
    double sum = 0;
    double squares = 0;
    for (std::size_t index = bin; index < actual.size(); index += expected.size()) {
      const double term = double{actual[index]} * weights[index];
      sum += term;
      squares += term * term;
    }
    ASSERT_TRUE(std::isfinite(sum));
    EXPECT_NEAR(sum, expected[bin], 1e-5 * (1 + std::sqrt(squares))) << "in bin " << bin;
  }
}

std::vector<float> as_stored(std::vector<float> rows, const shape& row_shape) {
  const row_layout layout(row_shape);
  transpose_each(std::vector(rows), layout.channels, layout.pixels, rows);
  return rows;
}

std::vector<float> as_in_pytorch(std::vector<float> rows, const shape& row_shape) {
  const row_layout layout(row_shape);
  transpose_each(std::vector(rows), layout.pixels, layout.channels, rows);
  return rows;
}

shared_layer layer_of_case(const nlohmann::json& tried) {
  std::vector<layer_input> sources;
  for (const nlohmann::json& input : tried.at("inputs")) {
    sources.push_back(input == "keys" ? layer_input{"keys", {case_fields}, source_kind::keys}
                                      : layer_input{"values", input.get<shape>()});
  }
  shared_layer subject(tried.at("options").dump(), sources, case_rows);
  for (std::size_t input = 0; input < sources.size(); ++input) {
    subject.inputs[input] = as_stored(
        pattern(subject.inputs[input].size(), input, tried.at("spread"), tried.at("centre")),
        sources[input].row_shape);
  }
  if (const auto table = subject.traits.table) {
    subject.traits.parameters = {{"weight", {case_keys, static_cast<std::int64_t>(table->dim)}}};
    for (std::uint32_t entry = 0; entry < case_rows * case_fields; ++entry) {
      subject.slots.push_back(entry * entry % case_keys);
      subject.keys.entries.push_back({.field = entry % case_fields});
      if ((entry + 1) % case_fields == 0)
        subject.keys.ends.push_back(entry + 1);
    }
  }
  subject.values.clear();
  std::size_t salt = 10;
  for (const layer_parameter& tensor : subject.traits.parameters) {
    const auto values =
        pattern(element_count(tensor.dimensions), salt++, 1, tensor.name == "running_var" ? 2 : 0);
    subject.values.insert(subject.values.end(), values.begin(), values.end());
  }
  subject.output_gradient =
      as_stored(pattern(subject.output_gradient.size(), 20), subject.traits.output);
  return subject;
}

template <class Check>
void for_each_pytorch_case(Check check) {
  const auto all =
      nlohmann::json::parse(contents_of(TROUPE_SOURCE_DIR "/tests/learning/layers/expected.json"));
  ASSERT_FALSE(all.empty());
  use_kernel_threads(1);
  for (const nlohmann::json& tried : all) {
    SCOPED_TRACE(tried.at("options").dump() + " on " + tried.at("inputs").dump());
    shared_layer subject = layer_of_case(tried);
    check(subject, tried);
  }
}

void expect_tensors(const shared_layer& subject, const nlohmann::json& expected) {
  ASSERT_EQ(subject.traits.parameters.size(), expected.size());
  std::size_t place = 0;
  for (std::size_t number = 0; number < expected.size(); ++number) {
    const layer_parameter& tensor = subject.traits.parameters[number];
    SCOPED_TRACE(tensor.name);
    EXPECT_EQ(tensor.name, expected[number][0]);
    EXPECT_EQ(tensor.dimensions, expected[number][1].get<shape>());
    std::vector<float> found(element_count(tensor.dimensions));
    for (float& value : found) {
      value =
          std::lerp(subject.values[place], subject.gradients[place], tensor.averaging.value_or(1));
      ++place;
    }
    expect_folded(found, expected[number][2]);
  }
}

TEST(layers, agree_with_pytorch_however_the_batch_is_shared) {
  for_each_pytorch_case([](shared_layer& subject, const nlohmann::json& tried) {
    const shape& output = subject.traits.output;
    ASSERT_EQ(output, tried.at("shape").get<shape>());
    for (const std::size_t workers : {1, 2, 5}) {
      if (workers > 1 && subject.traits.table)
        break;
      subject.run(workers, false);
      expect_folded(as_in_pytorch(subject.output, output),
                    tried.value("evaluated", tried.at("output")));
      subject.run(workers);
      expect_folded(as_in_pytorch(subject.output, output), tried.at("output"));
      for (std::size_t input = 0; input < tried.at("input_gradients").size(); ++input) {
        expect_folded(
            as_in_pytorch(subject.input_gradients[input], subject.sources[input].row_shape),
            tried.at("input_gradients")[input]);
      }
      expect_tensors(subject, tried.at("tensors"));
    }
  });
}

TEST(layers, give_a_row_the_same_bits_whatever_the_rows_and_threads_beside_it) {
  // oneDNN chooses its code by the count of rows.
  const std::set<std::string> exempt{"conv2d", "cross", "embedding", "linear"};
  for_each_pytorch_case([&](shared_layer& subject, const nlohmann::json& tried) {
    if (exempt.contains(tried.at("options").at("type")))
      return;
    subject.run();
    const shared_layer alone = subject;
    subject.run(subject.traits.forward_sums > 0 ? 1 : 3, true, 3);
    EXPECT_TRUE(same_bits(subject.output, alone.output));
    EXPECT_TRUE(same_bits(subject.input_gradients[0], alone.input_gradients[0]));
  });
}

void expect_true_gradients(shared_layer subject) {
  subject.run();
  const shared_layer found = subject;
  const auto mixed_output = [&] {
    subject.run();
    return std::inner_product(subject.output.begin(), subject.output.end(),
                              subject.output_gradient.begin(), 0.0, std::plus<>(),
                              std::multiplies<double>());
  };
  expect_close(found.input_gradients[0],
               numerical_gradient(subject.inputs[0], 1.0F / 64, mixed_output), 1e-3);
  std::size_t trained = 0;
  for (const layer_parameter& tensor : subject.traits.parameters)
    trained += tensor.averaging ? 0 : element_count(tensor.dimensions);
  expect_close(std::span(found.gradients).first(trained),
               numerical_gradient(std::span(subject.values).first(trained), 1, mixed_output), 1e-4);
}

TEST(layers, the_smooth_ones_match_finite_differences) {
  const std::set<std::string> checked_elsewhere{"conv2d", "embedding", "linear", "max_pool",
                                                "relu"};
  for_each_pytorch_case([&](shared_layer& subject, const nlohmann::json& tried) {
    if (!checked_elsewhere.contains(tried.at("options").at("type")))
      expect_true_gradients(subject);
  });
  expect_true_gradients({R"({"type": "dropout"})", {{"image", {3, 2, 5}}}, 2});
}

TEST(layers, curves_are_accurate_everywhere_and_hide_nothing_that_is_not_finite) {
  using function = double (*)(double);
  const std::vector<std::tuple<std::string, function, double>> curves{
      {"sigmoid", [](double at) { return 1 / (1 + std::exp(-at)); }, 1e-37},
      {"tanh", [](double at) { return std::tanh(at); }, 0},
      {"gelu", [](double at) { return at * std::erfc(-at / std::sqrt(2)) / 2; }, 5e-7}};
  std::vector<float> points{not_a_number, infinite, -infinite, 0};
  for (int step = -4000; step < 4000; ++step)
    points.push_back(std::exp2(static_cast<float>(step) / 32) * (step % 2 == 0 ? 1.0F : -1.0F));
  for (const auto& [type, exact, slack] : curves) {
    shared_layer subject(R"({"type": ")" + type + R"("})", {{"points", {1}}}, points.size());
    subject.inputs[0] = points;
    subject.run();
    for (std::size_t index = 0; index < points.size(); ++index) {
      const float point = points[index];
      ASSERT_EQ(std::isfinite(subject.output[index]), std::isfinite(point)) << type << point;
      if (!std::isfinite(point))
        continue;
      ASSERT_NEAR(subject.output[index], exact(point), slack + 5e-7 * std::abs(exact(point)))
          << type << " at " << point;
      ASSERT_TRUE(std::isfinite(subject.input_gradients[0][index])) << type << " at " << point;
    }
  }
}

TEST(dropout, draws_each_element_apart_and_by_its_place_in_the_batch) {
  constexpr std::size_t width = 1001;
  shared_layer subject(R"({"type": "dropout", "p": 0.75})", {{"ones", {width}}}, 100);
  subject.inputs[0].assign(subject.inputs[0].size(), 1);
  subject.run();
  const std::vector<float> mask = subject.output;
  EXPECT_EQ(std::set(mask.begin(), mask.end()), (std::set<float>{0, 4}));
  // Independent masks of mean 1 have a product of mean 1.
  const auto mean_product = [&](std::span<const float> other) {
    return std::inner_product(other.begin(), other.end(), mask.begin(), 0.0) /
           static_cast<double>(other.size());
  };
  EXPECT_NEAR(mean_product(subject.inputs[0]), 1, 0.02);
  EXPECT_NEAR(mean_product(std::span(mask).subspan(1)), 1, 0.05);
  EXPECT_NEAR(mean_product(std::span(mask).subspan(width)), 1, 0.05);
  subject.run(7, true, 2);
  EXPECT_EQ(subject.output, mask);
  subject.random = subject.random.branch(1);
  subject.run();
  EXPECT_NEAR(mean_product(subject.output), 1, 0.05);
}

TEST(batch_norm, leaves_out_rows_without_weight) {
  shared_layer subject(R"({"type": "batch_norm"})", {{"rows", {1}}}, 4);
  subject.inputs[0] = {100, 1, 3, 5};
  subject.weights = {0, 1, 0.5, 2};
  subject.run(4);
  expect_close(std::span(subject.gradients).last(2), std::vector{3, 4}, 0);
  expect_close(std::span(subject.output).last(3), std::vector{-1.224743, 0.0, 1.224743}, 1e-6);
  subject.inputs[0][0] = 7;
  expect_true_gradients(subject);
}

TEST(batch_norm, falls_back_on_its_running_statistics_without_two_values) {
  for (const std::vector<float>& weights : {std::vector<float>{1}, {0}, {0, 1, 0}}) {
    shared_layer subject(R"({"type": "batch_norm"})", {{"rows", {1}}}, weights.size());
    subject.weights = weights;
    subject.values = {3, 0.5, -1, 4};
    subject.inputs[0][0] = 5;
    subject.run();
    EXPECT_NEAR(subject.output[0], 9.5, 1e-4);
    expect_close(std::span(subject.gradients).last(2), std::vector{-1, 4}, 0);
    expect_true_gradients(subject);
  }
}

}  // namespace
}  // namespace troupe::internal
