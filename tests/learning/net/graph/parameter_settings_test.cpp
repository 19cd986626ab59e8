#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// Of the weight of a convolution with fan-in 200 and fan-out 400.
parameter_settings weight_settings(const std::string& text) {
  section options = section::parse(R"({"parameters": {"weight": )" + text + "}}");
  return read_parameter_settings(options, weight_and_bias({100, 50, 2, 2}, true)).front();
}

TEST(parameter_settings, initialisers_have_the_moments_of_pytorchs) {
  struct init_case {
    std::string text;
    double mean;
    double variance;
  };
  const std::vector<init_case> inits{
      {R"({"type": "constant", "value": 0.25})", 0.25, 0},
      {R"("uniform")", 0.5, 1.0 / 12},
      {R"({"type": "uniform", "low": -4, "high": 2})", -1, 3},
      {R"("normal")", 0, 1},
      {R"({"type": "normal", "mean": 2, "std": 0.5})", 2, 0.25},
      {R"("kaiming_uniform")", 0, 2.0 / 200},
      {R"({"type": "kaiming_normal", "mode": "fan_out", "gain": 3})", 0, 9.0 / 400},
      {R"({"type": "xavier_uniform", "gain": 2})", 0, 8.0 / 600},
      {R"("xavier_normal")", 0, 2.0 / 600}};
  for (const init_case& tried : inits) {
    SCOPED_TRACE(tried.text);
    const initialiser start = weight_settings(R"({"init": )" + tried.text + "}").start;
    std::vector<float> values(100'000);
    initial_values(start, 1, "conv.weight", 0, values);
    const auto moment = [&](int power) {
      double sum = 0;
      for (const float value : values)
        sum += std::pow(value - tried.mean, power) / static_cast<double>(values.size());
      return sum;
    };
    const double kurtosis = tried.text.find("normal") == std::string::npos ? 1.8 : 3;
    const double fourth = kurtosis * tried.variance * tried.variance;
    EXPECT_NEAR(moment(1), 0, 0.02 * std::sqrt(tried.variance));
    EXPECT_NEAR(moment(2), tried.variance, 0.02 * tried.variance);
    EXPECT_NEAR(moment(4), fourth, 0.05 * fourth);
    std::vector<float> tail(13);
    initial_values(start, 1, "conv.weight", values.size() - tail.size(), tail);
    EXPECT_TRUE(same_bits(tail, std::span(values).last(tail.size())));
  }
}

TEST(parameter_settings, only_what_differs_from_the_defaults_is_canonical) {
  EXPECT_EQ(weight_settings(R"({"lr_scale": 1, "frozen": false})").canonical, "");
  EXPECT_EQ(weight_settings(R"({"init": "normal"})").canonical,
            weight_settings(R"({"init": {"type": "normal", "std": 1}})").canonical);
  EXPECT_EQ(weight_settings(R"({"frozen": true})").canonical, R"({"frozen":true})");
  const parameter_settings scaled = weight_settings(R"({"lr_scale": 2, "weight_decay_scale": 0})");
  EXPECT_EQ(scaled.canonical, R"({"lr_scale":2.0,"weight_decay_scale":0.0})");
  EXPECT_EQ(std::pair(scaled.rate_scale, scaled.decay_scale), std::pair(2.0, 0.0));

  const auto with_table = [](const std::string& more) {
    return build_graph(model_of(R"({"type": "embedding", "dim": 2)" + more + "}"),
                       {{"ids", {}, source_kind::keys}});
  };
  EXPECT_EQ(with_table(R"(, "init_std": 0.01)").canonical.find("init_std"), std::string::npos);
  const graph wider = with_table(R"(, "init_std": 0.5)");
  EXPECT_THAT(wider.canonical, testing::HasSubstr(R"("init_std":0.5)"));
  EXPECT_EQ(wider.tables[0].initial_deviation, 0.5);
  const auto pooled = [](const std::string& more) {
    return graph_of(R"({"type": "max_pool", "kernel": 2)" + more + R"(}, {"type": "flatten"})",
                    {2, 3, 3})
        .canonical;
  };
  EXPECT_EQ(pooled(R"(, "ceil_mode": false)"), pooled(""));
  EXPECT_THAT(pooled(R"(, "ceil_mode": true)"), testing::HasSubstr(R"("ceil_mode":true)"));
}

TEST(layers, refuse_options_that_mean_nothing) {
  const std::string conv = R"("conv2d", "channels": 2, "kernel": 1, "parameters": )";
  const std::vector<std::pair<std::string, std::string>> refused{
      {conv + R"({"wieght": {}})", R"(parameters.wieght: unknown key; did you mean "weight")"},
      {conv + R"({"bias": {"lr": 2}})", "parameters.bias.lr: unknown key"},
      {conv + R"({"bias": {"lr_scale": -1}})", "parameters.bias.lr_scale: "},
      {conv + R"({"bias": {"init": "xavier_normal"}})",
       "init: bias has shape [2], and so no fan-in"},
      {conv + R"({"bias": {"init": "norml"}})", R"(did you mean "normal")"},
      {conv + R"({"bias": {"init": {"type": "uniform", "low": 2}}})", "low: 2 is above high, 1"},
      {conv + R"({"bias": {"init": {"type": "uniform", "std": 2}}})", "init.std: unknown key"},
      {conv + R"({"bias": {"frozen": true, "lr_scale": 2}})", "lr_scale: a frozen tensor"},
      {conv + R"({"bias": {"share_from": "a.bias", "frozen": true}})", "frozen: a shared tensor"},
      {conv + R"({"bias": {"share_from": "a"}})", "share_from: name a layer and its tensor"},
      {conv + R"({"bias": {"share_from": "a.bias", "transpose": true}})", "only a matrix"},
      {conv + R"({"weight": {"transpose": true}})", "transpose: it applies only with share_from"},
      {R"("relu", "parameters": {"weight": {}})", "parameters: this layer has no dense"},
      {R"("batch_norm", "parameters": {"running_var": {"lr_scale": 2}})", "a running statistic"},
      {R"("batch_norm", "momentum": 2)", "momentum: "},
      {R"("dropout", "p": 1.5)", "p: "},
      {R"("softmax", "dim": 0)", "dimension 0 is the batch"},
      {R"("softmax", "dim": -4)", "give 1 to 3"},
      {R"("lrn")", "size: this required key"},
      {R"("avg_pool", "kernel": 2, "padding": 2)", "more than half"},
      {R"("layer_norm", "normalized_shape": [3, 4])", "is not the end of the [3, 4, 5]"},
      {R"("layer_norm", "normalized_shape": [])", "is not the end of"},
      {R"("layer_norm", "elementwise_affine": false, "bias": true)", "bias: there is none"}};
  for (const auto& tried : refused) {
    EXPECT_THAT(
        error_from([&] {
          graph_of(R"({"type": )" + tried.first + "}", {3, 4, 5});
        }),
        testing::AllOf(testing::StartsWith("model.layers[0]."), testing::HasSubstr(tried.second)));
  }
}

}  // namespace
}  // namespace troupe::internal
