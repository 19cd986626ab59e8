#include <thread>

#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

graph small_cnn() {
  return graph_of(R"({"type": "conv2d", "channels": 9, "kernel": 3, "padding": 1},
                     {"type": "relu"}, {"type": "max_pool", "kernel": 2},
                     {"type": "conv2d", "channels": 16, "kernel": 2}, {"type": "relu"},
                     {"type": "flatten"}, {"type": "linear", "units": 21}, {"type": "relu"},
                     {"type": "linear", "units": 3})",
                  {2, 6, 8});
}

void expect_true_gradients(test_net& subject, std::size_t rows) {
  const batch data = random_batch(*subject.model, rows);
  const auto mean_loss = [&] { return subject.evaluate(data).loss / 4; };
  expect_close(subject.gradients(data, 4),
               numerical_gradient(subject.values(), 0x1p-12F, mean_loss), 1e-3);
}

/// Multiplies its inputs element by element, to show how a net treats branches.
class product_layer final : public layer {
 public:
  explicit product_layer(shape row_shape) : row_shape_(std::move(row_shape)) {}

  layer_traits traits() const override { return {.output = row_shape_}; }

  void forward(const layer_pass& pass) override {
    for (std::size_t index = 0; index < pass.output.size(); ++index)
      pass.output[index] = pass.inputs[0][index] * pass.inputs[1][index];
  }

  void backward(const layer_pass& pass) override {
    for (const std::size_t side : {0, 1}) {
      const std::span<float> gradient = pass.input_gradients[side];
      for (std::size_t index = 0; index < gradient.size(); ++index)
        gradient[index] = pass.output_gradient[index] * pass.inputs[1 - side][index];
    }
  }

 private:
  shape row_shape_;
};

std::vector<layer_type> types_with_product() {
  std::vector<layer_type> types = layer_types();
  types.push_back(
      {.name = "product",
       .make = [](section&, std::span<const layer_input> inputs) -> std::unique_ptr<layer> {
         return std::make_unique<product_layer>(inputs[0].row_shape);
       }});
  return types;
}

TEST(net, gradients_match_finite_differences) {
  test_net subject(small_cnn());
  expect_true_gradients(subject, 2);
}

TEST(net, adds_the_gradients_of_an_output_with_several_readers) {
  test_net subject(graph_of(R"({"name": "trunk", "type": "linear", "units": 4},
                               {"name": "gate", "type": "relu"},
                               {"name": "side", "type": "linear", "units": 4, "inputs": ["trunk"]},
                               {"name": "a", "type": "product", "inputs": ["gate", "side"]},
                               {"name": "b", "type": "product", "inputs": ["trunk", "trunk"]},
                               {"name": "c", "type": "product", "inputs": ["image", "b"]},
                               {"type": "product", "inputs": ["a", "c"]})",
                            {4}, types_with_product()));
  for (float& value : subject.values())
    value *= 2;
  expect_true_gradients(subject, 5);
}

TEST(net, plans_no_gradient_before_the_first_parameter_and_no_copy_for_relu) {
  const graph model = graph_of(R"({"type": "relu"}, {"type": "flatten"},
                                  {"type": "linear", "units": 5}, {"type": "relu"})",
                               {1, 3, 4});
  EXPECT_EQ(plan_memory(model, whole_graph(model)).input_gradients[3][0], std::nullopt);
  EXPECT_EQ(activation_bytes(model, 10), 10 * (12 + 12 + 5 + 5) * sizeof(float));
}

TEST(net, a_pool_that_does_the_work_of_a_relu_gives_the_same_gradients) {
  for (const std::string window : {R"("kernel": 2)", R"("kernel": 3, "stride": 2, "padding": 1)"}) {
    const auto gradients = [&](const std::string& between) {
      test_net subject(
          graph_of(fmt::format(R"({{"name": "conv", "type": "conv2d", "channels": 19, "kernel": 1}},
              {{"type": "relu"}}, {} {{"type": "max_pool", {}}}, {{"type": "flatten"}},
              {{"name": "out", "type": "linear", "units": 3}})",
                               between, window),
                   {2, 5, 6}));
      return subject.gradients(random_batch(*subject.model, 4));
    };
    EXPECT_EQ(gradients(""), gradients(R"({"type": "avg_pool", "kernel": 1},)"));
  }
}

TEST(net, reads_sources_in_pytorch_order_and_leaves_them_alone) {
  test_net subject(graph_of(R"({"type": "relu"}, {"type": "flatten"})", {2, 1, 3}));
  batch data{.rows = 1, .sources = {{-1, 9, 0, 0, 0, 0}}, .labels = {1}, .weights = {1}};
  EXPECT_EQ(sum_for("accuracy", subject.evaluate(data).heads.at(0)), 1);
  EXPECT_TRUE(subject.gradients(data).empty());
  EXPECT_EQ(data.sources[0][0], -1);
}

TEST(net, a_pass_with_no_rows_gives_zeros) {
  test_net subject(small_cnn());
  const std::vector<float> zeros(subject.values().size(), 0);
  const batch none;
  EXPECT_EQ(subject.gradients(none), zeros);
  subject.gradients(random_batch(*subject.model, 3));
  EXPECT_EQ(subject.gradients(none), zeros);
  const loss_totals totals = subject.evaluate(none);
  EXPECT_EQ(totals.loss + sum_for("accuracy", totals.heads.at(0)) + totals.weight + totals.rows, 0);
  EXPECT_EQ(subject.runner.first_layer_not_finite(), std::nullopt);
}

TEST(net, earlier_passes_leave_no_trace) {
  test_net used(small_cnn());
  for (const std::size_t rows : {5, 1, 12, 2, 3, 4, 6, 7, 8, 9, 10, 5}) {
    const batch data = random_batch(*used.model, rows);
    EXPECT_TRUE(same_bits(used.gradients(data), test_net(small_cnn()).gradients(data))) << rows;
  }
}

TEST(net, results_do_not_depend_on_alignment) {
  for (const std::size_t rows : {1, 2, 17, 64}) {
    const batch data = random_batch(small_cnn(), rows);
    const std::vector<float> first = test_net(small_cnn()).gradients(data);
    for (std::size_t offset = 1; offset < 16; ++offset)
      EXPECT_TRUE(same_bits(test_net(small_cnn(), 1, offset).gradients(data), first)) << offset;
  }
}

TEST(net, gives_the_same_bits_whichever_thread_calls) {
  const batch data = random_batch(small_cnn(), 13);
  const std::vector<float> alone = test_net(small_cnn()).gradients(data);
  for (const std::uint32_t threads : {1, 2, 3}) {
    test_net subject(small_cnn(), threads);
    std::vector<float> first;
    std::vector<float> second;
    std::thread([&] { first = subject.gradients(data); }).join();
    std::thread([&] { second = subject.gradients(data); }).join();
    EXPECT_TRUE(same_bits(first, second)) << threads;
    expect_close(first, alone, 1e-5);
  }
}

TEST(net, names_the_layer_that_is_not_finite_and_lets_it_show) {
  for (const std::size_t layer : {0, 3, 6, 8}) {
    for (const float special : {not_a_number, infinite, -infinite}) {
      SCOPED_TRACE(fmt::format("{} in layer {}", special, layer));
      test_net subject(small_cnn());
      const batch data = random_batch(*subject.model, 3);
      EXPECT_TRUE(std::isfinite(subject.evaluate(data).loss));
      EXPECT_EQ(subject.runner.first_layer_not_finite(), std::nullopt);
      subject.values_of(layer).back() = special;
      EXPECT_FALSE(std::isfinite(subject.evaluate(data).loss));
      EXPECT_EQ(subject.runner.first_layer_not_finite(), layer);
    }
  }
}

TEST(net, refuses_memory_of_the_wrong_size) {
  test_net subject(graph_of(R"({"name": "fc", "type": "linear", "units": 2})", {3}));
  batch data = random_batch(*subject.model, 2);
  subject.runner.begin(data, {.set = phase::train});
  EXPECT_EQ(error_from([&] { subject.runner.forward(0, {}); }, error_kind::failure),
            "layer 'fc' has 8 parameter values, but was lent 0");
  data.sources[0].pop_back();
  EXPECT_EQ(
      error_from([&] { subject.runner.begin(data, {.set = phase::train}); }, error_kind::failure),
      "a batch of 2 rows needs 6 values of 'image', but has 5");
}

}  // namespace
}  // namespace troupe::internal
