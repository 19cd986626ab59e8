// Layers with tables, and the layers that join them.

#include <map>

#include "tests/learning/net/sparse_rows.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

section model_section(const std::string& layers, const std::string& loss) {
  return section::parse(fmt::format(R"({{"loss": "{}", "layers": [{}]}})", loss, layers), "model");
}

graph sparse_graph(const std::string& layers, const std::string& loss = "mse") {
  return build_graph(read_model(model_section(layers, loss)), mixed_sources);
}

/// A net whose parameters and tables lie in one vector.
class table_net {
 public:
  explicit table_net(graph described)
      : model(std::make_shared<graph>(std::move(described))), runner(model, 1) {
    std::size_t size = 0;
    for (const graph_layer& node : model->layers) {
      range dense{size, 0};
      for (const std::size_t index : node.parameters)
        dense.count += element_count(model->parameters[index].dimensions);
      const range table{dense.end(), node.table ? key_count * model->tables[*node.table].dim : 0};
      places_.emplace_back(dense, table);
      size = table.end();
    }
    values = noise(size, "values");
  }

  void forward(const batch& rows) {
    slots_.clear();
    for (const key_entry& entry : rows.keys[2].entries)
      slots_.push_back(static_cast<std::uint32_t>(entry.key));
    runner.begin(rows, {.set = phase::train});
    for (std::size_t layer = 0; layer < places_.size(); ++layer) {
      const auto& [dense, table] = places_[layer];
      runner.forward(layer, part(values, dense), {slots_, part(values, table)});
    }
  }

  std::vector<float> predict(const batch& rows) {
    forward(rows);
    std::vector<float> results;
    runner.predict(results);
    return results;
  }

  std::vector<float> gradients(const batch& rows, double batch_weight) {
    forward(rows);
    runner.loss(batch_weight);
    std::vector<float> all(values.size(), not_a_number);
    for (std::size_t layer = places_.size(); layer-- > 0;) {
      const auto& [dense, table] = places_[layer];
      runner.backward(layer, part(values, dense), part(all, dense),
                      {slots_, part(values, table), part(all, table)});
    }
    return all;
  }

  std::shared_ptr<const graph> model;
  net runner;
  std::vector<float> values;

 private:
  static std::span<float> part(std::span<float> all, range place) {
    return all.subspan(place.first, place.count);
  }

  std::vector<std::pair<range, range>> places_;
  std::vector<std::uint32_t> slots_;
};

const std::string deep_fm = R"(
    {"name": "wide", "type": "sparse_linear", "inputs": "categorical", "units": 1},
    {"name": "embed", "type": "embedding", "inputs": "categorical", "dim": 3},
    {"name": "pairs", "type": "fm"},
    {"name": "conv", "type": "conv2d", "inputs": "image", "channels": 2, "kernel": 1},
    {"type": "concat", "inputs": ["embed", "numeric", "conv", "embed"]},
    {"name": "deep", "type": "linear", "units": 1},
    {"type": "add", "inputs": ["wide", "pairs", "deep", "wide"]})";

TEST(sparse_net, gradients_match_finite_differences) {
  const std::string head = R"(, {"type": "linear", "units": 1})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {deep_fm, "binary_cross_entropy"},
      {deep_fm, "mse"},
      {R"({"type": "sparse_linear", "inputs": "features", "units": 2})", "cross_entropy"},
      {R"({"type": "sparse_linear", "inputs": "features", "units": 1, "bias": false})", "mse"},
      {R"({"type": "embedding", "inputs": "features", "dim": 19})" + head, "mse"},
      {R"({"type": "embedding", "inputs": "categorical", "dim": 1, "pooling": "mean"})", "mse"},
      {R"({"type": "fm", "inputs": "features", "dim": 19})", "binary_cross_entropy"},
      {R"({"name": "a", "type": "embedding", "inputs": "features", "dim": 2},
          {"type": "add", "inputs": ["numeric", "a"]}, {"type": "add"})" +
           head,
       "mse"},
  };
  const batch rows = awkward_rows();
  std::set<std::string> unchecked = types_checked_in_nets;
  for (const auto& test : cases) {
    SCOPED_TRACE(test.first + test.second);
    table_net subject(sparse_graph(test.first, test.second));
    for (const graph_layer& layer : subject.model->layers)
      unchecked.erase(layer.type);
    const auto mean_loss = [&] {
      subject.forward(rows);
      return subject.runner.loss(5).loss / 5;
    };
    const std::vector<float> gradients = subject.gradients(rows, 5);
    expect_close(gradients, numerical_gradient(subject.values, 0x1p-7F, mean_loss), 5e-4);
  }
  EXPECT_THAT(unchecked, IsEmpty());
}

TEST(sparse_net, layers_give_what_their_definitions_say) {
  // Key k's row is k + 1, or (k + 1, 1) with two values.
  const std::vector<float> narrow{1, 2, 3, 4, 5, 6};
  const std::vector<float> wide{1, 1, 2, 1, 3, 1, 4, 1, 5, 1, 6, 1};
  const auto join = [](std::vector<float> first, const std::vector<float>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  };
  const struct {
    std::string layers;
    std::vector<float> values;
    std::vector<double> results;
  } cases[] = {
      {R"({"type": "sparse_linear", "inputs": "features", "units": 1})",
       join({10}, narrow),
       {13.5, 17, 10, 14}},
      {R"({"type": "embedding", "inputs": "features", "dim": 1, "pooling": "mean"})",
       narrow,
       {1.4, 2.8, 0, 0}},
      {R"({"type": "embedding", "inputs": "categorical", "dim": 1}, {"type": "concat"},
          {"type": "linear", "units": 1, "bias": false})",
       join(narrow, {100, 10, 1}),
       {102.5, 124, 0, -50}},
      // The two keys of the first row's last field are one vector here, and two below.
      {R"({"type": "embedding", "inputs": "categorical", "dim": 2}, {"type": "fm"})",
       wide,
       {4, 16, 0, -6}},
      {R"({"type": "fm", "inputs": "categorical", "dim": 2})", wide, {-3, 16, 0, -6}},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(test.layers);
    table_net subject(sparse_graph(test.layers));
    ASSERT_EQ(subject.values.size(), test.values.size());
    subject.values = test.values;
    expect_close(subject.predict(awkward_rows()), test.results, 1e-6);
  }
}

TEST(sparse_net, concat_lays_images_out_as_pytorch_does) {
  table_net subject(sparse_graph(R"({"type": "concat", "inputs": ["numeric", "image"]},
                                    {"type": "linear", "units": 1, "bias": false})"));
  const batch rows = awkward_rows();
  for (std::size_t place = 0; place < 8; ++place) {
    subject.values.assign(8, 0);
    subject.values[place] = 1;
    EXPECT_EQ(subject.predict(rows)[1],
              place < 2 ? rows.sources[0][2 + place] : rows.sources[1][6 + place - 2]);
  }
}

TEST(sparse_net, no_rows_and_no_weight_give_zero_gradients) {
  batch none;
  none.clear(mixed_sources.size());
  batch weightless = awkward_rows();
  weightless.weights.assign(4, 0);
  for (const char* loss : {"binary_cross_entropy", "mse"}) {
    table_net subject(sparse_graph(deep_fm, loss));
    for (const batch& rows : {weightless, none}) {
      EXPECT_EQ(subject.gradients(rows, 0), std::vector<float>(subject.values.size(), 0));
      EXPECT_THAT(metrics_of(subject.model->heads, {subject.runner.loss(0)}), IsEmpty());
      std::vector<ranked_row> ranked(1);
      subject.runner.rank_rows(ranked);
      EXPECT_THAT(ranked, IsEmpty());
    }
  }
}

TEST(sparse_net, refuses_a_table_that_does_not_cover_the_batch) {
  table_net subject(sparse_graph(R"({"type": "fm", "inputs": "features", "dim": 2})"));
  batch rows = awkward_rows();
  rows.keys[2].entries[0].key = key_count;
  EXPECT_THAT(error_from([&] { subject.forward(rows); }, error_kind::failure),
              HasSubstr("lent 8 slots into 6 rows"));
  rows.keys[2].entries[0].field = 3;
  EXPECT_THAT(error_from([&] { subject.forward(rows); }, error_kind::failure),
              HasSubstr("field 3, which 'categorical' lacks"));
}

TEST(sparse_net, declares_tables_and_leaves_their_training_out_of_the_model) {
  const graph model = sparse_graph(deep_fm);
  ASSERT_EQ(model.tables.size(), 2U);
  const table_spec& embed = model.tables[1];
  EXPECT_EQ(fmt::format("{} {} {}", embed.name, embed.dim, embed.initial_deviation),
            "embed 3 0.01");
  EXPECT_EQ(readers_of(model, 1), std::vector<std::size_t>{1});
  EXPECT_EQ(key_inputs(model, whole_graph(model), 1), std::vector<std::size_t>{2});
  EXPECT_EQ(model.tables[0].initial_deviation, 0);
  EXPECT_EQ(model.layers[1].table, 1U);
  std::vector<float> bias(40, 1);
  initial_values(model.parameters[0], 1, 0, bias);
  EXPECT_TRUE(same_bits(bias, std::vector<float>(40, 0)));

  const std::string plain = R"({"type": "fm", "inputs": "features", "dim": 2)";
  EXPECT_EQ(sparse_graph(plain + R"(, "optimizer": {}, "admit": {}, "evict": {}})").canonical,
            sparse_graph(plain + "}").canonical);
}

TEST(sparse_net, refuses_what_does_not_fit_and_says_what_to_do) {
  const std::map<std::string, std::string> cases{
      {R"({"type": "linear", "inputs": "categorical", "units": 1})", "put an embedding or"},
      {R"({"type": "concat", "inputs": ["numeric", "features"]})", "'features' gives keys"},
      {R"({"type": "embedding", "inputs": "numeric", "dim": 1})", "name a source of keys"},
      {R"({"type": "sparse_linear", "inputs": "image", "units": 1})", "'image' gives numbers"},
      {R"({"type": "embedding", "inputs": "features", "dim": 1, "pooling": "none"})", "no fields"},
      {R"({"type": "fm", "inputs": "numeric"})", "[fields, dim], but 'numeric' gives [2]"},
      {R"({"type": "fm", "inputs": "features"})", "layers[0].dim: "},
      {R"({"type": "embedding", "inputs": "categorical", "dim": 1}, {"type": "fm", "dim": 1})",
       "has no table"},
      {R"({"type": "add", "inputs": ["numeric", "image"]})", "'image' gives [2, 1, 3]"},
      {R"({"type": "linear", "inputs": "numeric", "units": 1, "admit": {}})", "admit: unknown"},
      {R"({"type": "relu", "inputs": "numeric"})", "mse needs rows of shape [1]"},
  };
  for (const auto& test : cases)
    EXPECT_THAT(error_from([&] { sparse_graph(test.first); }), HasSubstr(test.second));
}

}  // namespace
}  // namespace troupe::internal
