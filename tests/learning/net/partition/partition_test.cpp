#include <gmock/gmock.h>

#include "learning/net/partition/description.hpp"
#include "tests/learning/net/partition/serial_group.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Keys to add to layers, by their names.
using added_keys = std::map<std::string, std::string>;

/// In `layers`, `<name>` stands for that layer's name and its added keys.
graph graph_with(std::string layers, const added_keys& keys = {}) {
  for (std::size_t at = layers.find('<'); at != std::string::npos; at = layers.find('<')) {
    const std::string name = layers.substr(at + 1, layers.find('>') - at - 1);
    layers.replace(
        at, name.size() + 2,
        fmt::format(R"("name": "{}"{})", name, keys.contains(name) ? ", " + keys.at(name) : ""));
  }
  return graph_of(layers, {2, 4, 4});
}

const std::string by_features = R"("partition": "features")";

std::string on(const std::string& mesh) {
  return R"("mesh": )" + mesh;
}

std::string by_features_on(const std::string& mesh) {
  return by_features + ", " + on(mesh);
}

const std::string dense_layers = R"(
  {<flat>, "type": "flatten"}, {<a>, "type": "linear", "units": 7}, {<relu>, "type": "relu"},
  {<b>, "type": "linear", "units": 2, "bias": false}, {<c>, "type": "linear", "units": 5})";

const std::string image_layers = R"(
  {<a>, "type": "conv2d", "channels": 5, "kernel": 3, "padding": 1}, {"type": "tanh"},
  {<norm>, "type": "batch_norm"}, {<b>, "type": "conv2d", "channels": 3, "kernel": 2},
  {<drop>, "type": "dropout", "p": 0.3}, {"type": "avg_pool", "kernel": 2, "stride": 1},
  {"type": "flatten"}, {<c>, "type": "linear", "units": 4})";

const std::string branching_layers = R"(
  {<flat>, "type": "flatten"}, {<a>, "type": "linear", "units": 6},
  {<b>, "type": "linear", "units": 6, "inputs": "flat"},
  {<sum>, "type": "add", "inputs": ["a", "b", "a"]}, {<relu>, "type": "relu"},
  {<again>, "type": "flatten", "inputs": "image"},
  {<join>, "type": "concat", "inputs": ["relu", "a", "again"]}, {<c>, "type": "linear", "units": 3})";

/// `a` borrows from a later layer, and `d` through a chain.
const std::string tied_layers = R"(
  {"type": "flatten"},
  {<a>, "type": "linear", "units": 5, "parameters": {"weight": {"share_from": "b.weight", "transpose": true}}},
  {"type": "tanh"}, {<b>, "type": "linear", "units": 32}, {"type": "tanh"},
  {<c>, "type": "linear", "units": 5, "parameters": {"weight": {"share_from": "a.weight"}, "bias": {"share_from": "a.bias"}}},
  {<d>, "type": "linear", "units": 32, "parameters": {"weight": {"share_from": "c.weight", "transpose": true}}})";

struct placing {
  std::string layers;
  std::uint32_t workers;
  std::string mesh;
  added_keys keys;
};

const std::string square_mesh = R"({"shape": [2, 2], "axes": ["data", "model"]})";
const added_keys all_by_features{{"a", by_features}, {"b", by_features}, {"c", by_features}};

std::vector<placing> placings() {
  std::vector<placing> all;
  for (const std::string& layers : {dense_layers, image_layers, branching_layers, tied_layers}) {
    all.insert(all.end(),
               {{layers, 3, "{}", {}},
                {layers, 4, square_mesh, all_by_features},
                {layers, 6, R"({"shape": [6], "axes": ["model"]})", all_by_features},
                {layers,
                 6,
                 R"({"ids": [[5, 0], [2, 4], [1, 3]], "axes": ["model", "data"]})",
                 {{"a", by_features}, {"d", by_features}}},
                {layers, 5, "{}", {{"a", on("[3]")}, {"b", on("[4, 0]")}, {"c", on("[2, 1, 0]")}}},
                {layers,
                 5,
                 "{}",
                 {{"a", by_features_on("[0, 1, 2]")},
                  {"b", by_features_on("[[4, 3], [0, 1]]")},
                  {"norm", on("[4, 1]")},
                  {"relu", on("[2, 3]")},
                  {"d", by_features_on("[1, 4]")}}}});
  }
  return all;
}

void expect_same_training(const placing& asked) {
  const std::vector<std::size_t> sizes{11, 2};
  serial_group whole(graph_with(asked.layers), 1, "{}", sizes);
  serial_group divided(graph_with(asked.layers, asked.keys), asked.workers, asked.mesh, sizes);
  EXPECT_EQ(divided.model->canonical, whole.model->canonical);
  EXPECT_EQ(divided.layout.partitioning.empty(), asked.keys.empty());
  for (std::uint64_t step = 0; step < 20; ++step) {
    const batch rows = random_batch(*whole.model, sizes[step % 3 / 2]);
    const pass_context context{phase::train, 0, 3, step, true};
    ASSERT_NEAR(divided.run(rows, context).loss, whole.run(rows, context).loss, 1e-4) << step;
    expect_close(divided.layer_squares(), whole.layer_squares(), 1e-4);
  }
  for (std::size_t index = 0; index < whole.parameters.size(); ++index)
    expect_close(divided.parameters[index], whole.parameters[index], 1e-5);
  const batch rows = random_batch(*whole.model, sizes.front());
  EXPECT_EQ(divided.run(rows, {}).rows, whole.run(rows, {}).rows);
  expect_close(divided.predictions(), whole.predictions(), 1e-5);
}

TEST(partition, any_placing_trains_as_one_worker_does) {
  for (const placing& asked : placings()) {
    SCOPED_TRACE(fmt::format("{} on {} with {}", asked.layers, asked.mesh,
                             testing::PrintToString(asked.keys)));
    expect_same_training(asked);
  }
}

plan plan_of(const graph& model, std::uint32_t workers, const std::string& mesh) {
  return make_plan(model, {.workers = workers, .mesh = section::parse(mesh, "cluster.mesh")});
}

std::vector<std::size_t> elements_by_worker(const plan& layout) {
  std::vector<std::size_t> counts(layout.settings.workers);
  for (const bucket& part : layout.buckets) {
    for (const std::uint32_t rank : part.contributors)
      counts[rank] += part.count;
  }
  return counts;
}

TEST(partition, a_worker_holds_only_what_it_computes_with) {
  const std::string layers = R"({"type": "flatten"}, {<a>, "type": "linear", "units": 10})";
  const auto held = [&](const std::string& keys) {
    return elements_by_worker(plan_of(graph_with(layers, {{"a", keys}}), 4, square_mesh));
  };
  EXPECT_THAT(held(by_features), ElementsAre(165, 165, 165, 165));
  EXPECT_THAT(held(by_features_on("[3, 2, 1, 0]")), ElementsAre(66, 66, 99, 99));
  EXPECT_THAT(held(on("[1, 2]")), ElementsAre(0, 330, 330, 0));
}

std::vector<std::string> steps_on(const placing& asked) {
  const graph model = graph_with(asked.layers, asked.keys);
  std::vector<std::string> lines;
  for (const described_step& step :
       describe_steps(model, plan_of(model, asked.workers, asked.mesh).parts, 8))
    lines.push_back(
        fmt::format("{}: {} on {}, {}", step.name, step.type, step.workers, step.block));
  return lines;
}

TEST(partition, inserts_steps_only_where_layouts_differ) {
  EXPECT_THAT(
      steps_on({dense_layers, 4, square_mesh, {{"a", by_features}, {"c", on("[3]")}}}),
      ElementsAre("image: source on 0-3, 2 rows x [2, 4, 4]", "flat: flatten on 0-3, 2 rows x [32]",
                  "flat/1: concatenate+split on 0-3, 4 rows x [32]",
                  "a: linear by features on 0-3, 4 rows x [3-4]",
                  "relu: relu by features on 0-3, 4 rows x [3-4]",
                  "relu/1: slice+concatenate on 0-3, 2 rows x [7]",
                  "b: linear on 0-3, 2 rows x [2]", "b/1: concatenate+bridge on 3, 8 rows x [2]",
                  "c: linear on 3, 8 rows x [5]", "loss: loss on 3, 8 rows x [5]"));
}

TEST(partition, a_layer_takes_its_inputs_compatible_mesh_or_else_their_merge) {
  const auto mesh_of_sum = [](const std::string& left, const std::string& right) {
    const graph model = graph_with(branching_layers, {{"a", on(left)}, {"b", on(right)}});
    return plan_of(model, 4, "{}").parts.layers[3].mesh.ids();
  };
  EXPECT_THAT(mesh_of_sum("[1]", "[3, 1]"), ElementsAre(3, 1));
  EXPECT_THAT(mesh_of_sum("[3]", "[2, 0]"), ElementsAre(0, 2, 3));
}

TEST(partition, a_mesh_that_no_layer_uses_changes_nothing) {
  EXPECT_EQ(plan_of(graph_with(dense_layers), 4, square_mesh).parts.of_layer(1).blocks,
            plan_of(graph_with(dense_layers), 4, "{}").parts.of_layer(1).blocks);
  EXPECT_EQ(
      plan_of(graph_with(dense_layers, all_by_features), 4, R"({"shape": [4, 1]})").partitioning,
      "");
}

TEST(partition, graphviz_labels_are_escaped) {
  EXPECT_THAT(to_graphviz({{R"(a"b\c&d)", "relu"}}), HasSubstr(R"([label="a\"b\\c&amp;d\nrelu\n)"));
}

TEST(partition, refuses_by_key_and_rule) {
  const std::vector<std::tuple<std::string, added_keys, std::string>> cases{
      {R"({"shape": [2, 3]})", {}, "cluster.mesh: it has 6 places, but a group has 4 workers"},
      {R"({"ids": [0, 1, 2, 4]})", {}, "cluster.mesh: it names worker 4, but a group has 4"},
      {R"({"ids": [[0, 1], [2]]})", {}, "cluster.mesh.ids[1]: "},
      {R"({"shape": [4], "axis": "data"})", {}, "cluster.mesh.axis: unknown key"},
      {R"({"shape": [2, 2, 1]})", {}, "cluster.mesh: it has 3 axes"},
      {R"({"shape": [2, 2], "axes": ["data", "x"]})", {}, R"(cluster.mesh.axes: unknown axis "x")"},
      {"{}", {{"a", on("[1, 1]")}}, "model.layers[1].mesh: the id 1 is repeated"},
      {"{}", {{"a", on("[4]")}}, "model.layers[1].mesh: it names worker 4"},
      {"{}", {{"a", on("3")}}, "model.layers[1].mesh: "},
      {"{}",
       {{"a", by_features}},
       R"(model.layers[1].partition: features are divided along the axis "model", but the mesh of 'a' is data 4 of workers 0-3; give cluster.mesh)"},
      {square_mesh,
       {{"a", on("[0, 1]")}, {"b", by_features}},
       "'b', which comes from its inputs, is data 2"},
      {square_mesh,
       {{"a", R"("partition": "feature")"}},
       R"(model.layers[1].partition: unknown value "feature")"},
      {square_mesh, {{"relu", by_features}}, "model.layers[2].partition: only linear and conv2d"},
      {"{}", {{"relu", R"("phases": [])"}}, "model.layers[2].phases: list at least one"},
      {"{}", {{"relu", R"("phases": ["test", "test"])"}}, R"(phases[1]: "test" is listed twice)"},
      {"{}", {{"relu", R"("phases": ["training"])"}}, R"(phases[0]: unknown value "training")"},
      {"{}",
       {{"b", R"("phases": ["train"])"}},
       "must keep the shape, but this one turns [7] into [2]"},
      {"{}",
       {{"b", R"("parameters": {"weight": {"share_from": "a.wieght"}})"}},
       R"(model.layers[3].parameters.weight.share_from: no layer has a dense tensor "a.wieght"; did you mean "a.weight")"},
      {"{}",
       {{"b", R"("parameters": {"weight": {"share_from": "a.weight"}})"}},
       "b.weight has shape [2, 7], but a.weight has [7, 32]"},
      {"{}",
       {{"b", R"("parameters": {"weight": {"share_from": "b.weight"}})"}},
       "the sharing forms a cycle: b.weight, b.weight"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(error_from([&] {
                  plan_of(graph_with(dense_layers, std::get<1>(bad)), 4, std::get<0>(bad));
                }),
                HasSubstr(std::get<2>(bad)));
  }
}

TEST(ties, add_the_gradients_of_all_users) {
  serial_group group(graph_with(tied_layers), 1, "{}", {5});
  std::vector<std::string> names;
  for (const parameter& tensor : group.model->parameters)
    names.push_back(tensor.name);
  ASSERT_THAT(names, ElementsAre("a.bias", "b.weight", "b.bias", "d.bias"));
  const batch rows = random_batch(*group.model, 5);
  for (std::size_t index = 0; index < names.size(); ++index) {
    std::vector<float>& values = group.parameters[index];
    const std::vector<double> expected =
        numerical_gradient(values, 0.01F, [&] { return group.run(rows, {}).loss / 5; });
    std::vector<float> slopes = values;
    group.run(rows, {phase::train});
    for (std::size_t at = 0; at < slopes.size(); ++at)
      slopes[at] = (slopes[at] - values[at]) / serial_group::rate;
    expect_close(slopes, expected, 3e-4);
  }
}

TEST(ties, survive_in_the_canonical_text_as_phases_do) {
  const graph model =
      graph_with(tied_layers + R"(, {"type": "relu", "phases": ["test", "train"]})");
  const graph again = build_graph(read_model(section::parse(model.canonical)), model.sources);
  EXPECT_EQ(again.canonical, model.canonical);
  EXPECT_EQ(again.parameters.size(), 4U);
  EXPECT_THAT(again.layers.back().phases, ElementsAre(true, false, true));
  EXPECT_THAT(graph_with(dense_layers).canonical, testing::Not(HasSubstr("phases")));
}

TEST(phases, outside_them_a_layer_changes_nothing_and_is_not_changed) {
  const std::string head = R"({"type": "flatten"}, {<a>, "type": "linear", "units": 6},)";
  const std::string tail = R"({<b>, "type": "linear", "units": 3})";
  serial_group plain(graph_with(head + tail), 2, "{}", {4});
  serial_group limited(graph_with(head + R"({"type": "batch_norm", "phases": "validation"},
                                 {"type": "tanh", "phases": ["validation"]},)" +
                                  tail),
                       2, "{}", {4});
  const std::vector<std::vector<float>> before = limited.parameters;
  const batch rows = random_batch(*plain.model, 4);
  for (const phase set : {phase::train, phase::train, phase::test})
    EXPECT_EQ(limited.run(rows, {set}).loss, plain.run(rows, {set}).loss);
  EXPECT_NE(limited.run(rows, {phase::validation}).loss, plain.run(rows, {phase::validation}).loss);
  for (const std::size_t index : limited.model->layers[2].parameters)
    EXPECT_EQ(limited.parameters[index], before[index]);
}

}  // namespace
}  // namespace troupe::internal
