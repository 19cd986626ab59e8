#include <thread>

#include "learning/kernels/elementwise.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const shape image{3, 8, 10};
const std::string small_net =
    R"({"name": "conv", "type": "conv2d", "channels": 4, "kernel": [3, 5]},
                              {"type": "max_pool", "kernel": 2}, {"type": "flatten"},
                              {"name": "fc", "type": "linear", "units": 10, "bias": false})";

std::string refusal(const std::string& text, const shape& row_shape = image) {
  return error_from([&] { graph_of(text, row_shape); });
}

TEST(graph, names_and_shapes_parameters_as_pytorch_does) {
  const graph model = graph_of(small_net, image);
  std::vector<std::string> described;
  for (const parameter& tensor : model.parameters)
    described.push_back(fmt::format("{} {}", tensor.name, format_shape(tensor.dimensions)));
  EXPECT_THAT(described,
              ElementsAre("conv.weight [4, 3, 3, 5]", "conv.bias [4]", "fc.weight [10, 36]"));
  EXPECT_FLOAT_EQ(model.parameters[1].settings.start.spread, 1 / std::sqrt(45.0F));
  EXPECT_FLOAT_EQ(model.parameters[2].settings.start.spread, 1.0F / 6);
  EXPECT_EQ(model.parameters[2].layer, 3U);
  EXPECT_THAT(model.layers[0].parameters, ElementsAre(0, 1));
  EXPECT_THAT(model.layers[0].inputs, ElementsAre("image"));
  EXPECT_EQ(model.layers[1].output, (shape{4, 3, 3}));
  EXPECT_EQ(model.heads.at(0).loss->task().classes, 10);
}

TEST(graph, initial_values_fill_their_range_and_ignore_cuts) {
  const parameter tensor{"fc.weight", {1000}, 0, 0.25F};
  std::vector<float> whole(1000);
  initial_values(tensor, 3, 0, whole);
  EXPECT_NEAR(*std::min_element(whole.begin(), whole.end()), -0.245, 0.005);
  EXPECT_NEAR(*std::max_element(whole.begin(), whole.end()), 0.245, 0.005);

  std::vector<float> tail(663);
  initial_values(tensor, 3, 337, tail);
  EXPECT_TRUE(same_bits(tail, std::span(whole).subspan(337)));
  initial_values(tensor, 4, 337, tail);
  EXPECT_FALSE(same_bits(tail, std::span(whole).subspan(337)));
  initial_values({"other.weight", {1000}, 0, 0.25F}, 3, 337, tail);
  EXPECT_FALSE(same_bits(tail, std::span(whole).subspan(337)));
}

TEST(graph, canonical_text_is_a_model_with_its_defaults_spelled_out) {
  const std::string text = graph_of(small_net, image).canonical;
  EXPECT_THAT(text, AllOf(HasSubstr(R"("stride":[2,2])"), HasSubstr(R"("bias":true)")));
  EXPECT_EQ(build_graph(read_model(section::parse(text)), {{"image", image}}).canonical, text);
}

TEST(graph, orders_layers_after_their_inputs) {
  const graph model = graph_of(R"({"name": "c", "type": "linear", "units": 2, "inputs": ["b"]},
                                  {"name": "a", "type": "linear", "units": 3, "inputs": ["image"]},
                                  {"name": "b", "type": "relu"})",
                               {5});
  EXPECT_EQ(model.layers[0].name + model.layers[1].name + model.layers[2].name, "abc");
  EXPECT_EQ(model.parameters[0].name, "a.weight");
}

TEST(graph, needs_to_be_told_which_of_several_sources_to_read) {
  const std::vector<source> sources{{"image", image}, {"numeric", {4}}};
  EXPECT_THAT(error_from([&] { build_graph(model_of(R"({"type": "relu"})"), sources); }),
              AllOf(StartsWith("model.layers[0].inputs: "), HasSubstr("image, numeric")));
  EXPECT_EQ(build_graph(model_of(R"({"type": "relu", "inputs": ["numeric"]})"), sources)
                .heads.at(0)
                .loss->task()
                .classes,
            4);
}

TEST(graph, refuses_bad_wiring) {
  EXPECT_EQ(refusal(R"({"name": "a", "type": "relu", "inputs": ["imag"]})"),
            "model.layers[0].inputs: 'imag' is neither a data source (image) nor a layer (a)");
  EXPECT_EQ(refusal(R"({"name": "a", "type": "relu", "inputs": ["c"]},
                       {"name": "b", "type": "relu", "inputs": ["c"]},
                       {"name": "c", "type": "relu"})"),
            "model.layers[2].inputs: the layers form a cycle: 'c' reads 'b', which reads 'c'");
  EXPECT_THAT(refusal(R"({"name": "a", "type": "relu", "inputs": ["a"]})"),
              HasSubstr("'a' reads 'a'"));
  EXPECT_THAT(refusal(R"({"name": "a", "type": "relu"}, {"type": "flatten", "inputs": ["image"]})"),
              StartsWith("model.layers[0]: nothing reads 'a'"));
  EXPECT_THAT(refusal(R"({"name": "image", "type": "flatten"})"),
              StartsWith("model.layers[0].name: "));
  EXPECT_EQ(refusal(R"({"type": "relu", "inputs": ["image", "image"]})"),
            "model.layers[0].inputs: this layer takes 1 input, not 2");
}

TEST(graph, refuses_bad_types_and_options) {
  EXPECT_THAT(refusal(R"({"type": "liner"})"),
              AllOf(StartsWith("model.layers[0].type: "), HasSubstr("linear")));
  EXPECT_THAT(refusal(R"({"type": "max_pool", "kernel": 2, "strid": 1})"),
              AllOf(StartsWith("model.layers[0].strid: "), HasSubstr("stride")));
  EXPECT_THAT(refusal(R"({"type": "linear", "units": 0})"), StartsWith("model.layers[0].units: "));
  EXPECT_THAT(refusal(R"({"type": "max_pool", "kernel": 3, "padding": [0, 2]})"),
              StartsWith("model.layers[0].padding: [0, 2] is more than half"));
  const section model =
      section::parse(R"({"layers": [{"type": "flatten"}], "loss": "l"})", "model");
  EXPECT_THAT(error_from([&] {
                build_graph(read_model(model), {{"image", image}});
              }),
              StartsWith("model.loss: "));
}

TEST(graph, refuses_mismatched_shapes) {
  EXPECT_EQ(refusal(R"({"type": "linear", "units": 2})"),
            "model.layers[0]: linear needs flat rows, such as [240], but 'image' gives [3, 8, 10]; "
            "put a flatten layer between them");
  EXPECT_THAT(refusal(R"({"type": "flatten"}, {"type": "conv2d", "channels": 1, "kernel": 1})"),
              AllOf(StartsWith("model.layers[1]: "), HasSubstr("[channels, height, width]"),
                    HasSubstr("[240]")));
  EXPECT_THAT(refusal(R"({"type": "max_pool", "kernel": 9})"),
              StartsWith("model.layers[0].kernel: [9, 9] does not fit in the [3, 8, 10]"));
  EXPECT_THAT(refusal(R"({"type": "relu"})"),
              AllOf(StartsWith("model.loss: "), HasSubstr("[3, 8, 10]")));
  EXPECT_THAT(refusal(R"({"type": "linear", "units": 1})", {4}), HasSubstr("at least 2 classes"));
}

TEST(graph, refuses_absurd_sizes) {
  EXPECT_THAT(refusal(R"({"name": "fc", "type": "linear", "units": 268435456})", {1 << 28}),
              StartsWith("model.layers[0]: fc.weight has shape [268435456, 268435456], but"));
  EXPECT_THAT(
      refusal(R"({"type": "conv2d", "channels": 268435456, "kernel": 1, "padding": 65536})"),
      HasSubstr("a row of its output"));
  for (const shape& row : {shape{1LL << 32, 1LL << 32, 1}, shape{1, 0, 4}})
    EXPECT_THAT(refusal(R"({"type": "flatten"})", row), HasSubstr("a row of 'image'"));
}

TEST(graph, checking_a_job_starts_no_thread) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  // OpenMP keeps a pool for each calling thread, so a new caller cannot borrow an earlier test's.
  std::thread([&] {
    const auto before = threads();
    section options = section::parse(R"({"type": "adam"})");
    make_optimizer(options);
    activation_bytes(graph_of(small_net, image), 64);
    instruction_set();
    EXPECT_LE(threads(), before);
  }).join();
}

}  // namespace
}  // namespace troupe::internal
