// Layers with tables, the layers that join them, their losses and their metrics.

#include <map>

#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

const std::vector<source> sources{{"numeric", {2}},
                                  {"image", {2, 1, 3}},
                                  {"categorical", {3}, source_kind::keys},
                                  {"features", {}, source_kind::keys}};

/// Keys are below this, so each is its own slot. The last is in no row.
constexpr std::size_t table_rows = 6;

section model_section(const std::string& layers, const std::string& loss) {
  return section::parse(fmt::format(R"({{"loss": "{}", "layers": [{}]}})", loss, layers), "model");
}

graph sparse_graph(const std::string& layers, const std::string& loss = "mse") {
  return build_graph(read_model(model_section(layers, loss)), sources);
}

/// It has repeated keys, two keys in a field, an absent field, no keys, and values that sum to 0.
batch awkward_rows() {
  const key_rows fields{{{0, 1, 0},
                         {1, 2, 2},
                         {2, -0.5, 2},
                         {1, 1, 1},
                         {1, 0.5, 0},
                         {3, 1, 2},
                         {4, 1, 1},
                         {0, -1, 0}},
                        {3, 6, 6, 8}};
  key_rows plain = fields;
  for (key_entry& entry : plain.entries)
    entry.field = 0;
  return {4,
          {noise(8, "numeric"), noise(24, "image"), {}, {}},
          {1, 0, 1, 0},
          {1, 2, 0.5, 1},
          {{}, {}, fields, plain}};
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
      const range table{dense.end(), node.table ? table_rows * model->tables[*node.table].dim : 0};
      places_.emplace_back(dense, table);
      size = table.end();
    }
    values = noise(size, "values");
  }

  void forward(const batch& rows) {
    slots_.clear();
    for (const key_entry& entry : rows.keys[2].entries)
      slots_.push_back(static_cast<std::uint32_t>(entry.key));
    runner.begin(rows, true);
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
  none.clear(sources.size());
  batch weightless = awkward_rows();
  weightless.weights.assign(4, 0);
  for (const char* loss : {"binary_cross_entropy", "mse"}) {
    table_net subject(sparse_graph(deep_fm, loss));
    for (const batch& rows : {weightless, none}) {
      EXPECT_EQ(subject.gradients(rows, 0), std::vector<float>(subject.values.size(), 0));
      EXPECT_THAT(subject.model->loss->metrics(subject.runner.loss(0), {}), IsEmpty());
      std::vector<ranked_row> ranked(1);
      subject.runner.rank_rows(ranked);
      EXPECT_THAT(ranked, IsEmpty());
    }
  }
}

TEST(sparse_net, refuses_a_table_that_does_not_cover_the_batch) {
  table_net subject(sparse_graph(R"({"type": "fm", "inputs": "features", "dim": 2})"));
  batch rows = awkward_rows();
  rows.keys[2].entries[0].key = table_rows;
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
  EXPECT_EQ(fmt::format("{} {} {} {} {}", embed.name, embed.layer, embed.source, embed.dim,
                        embed.initial_deviation),
            "embed 1 2 3 0.01");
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

struct scored {
  std::map<std::string, double> metrics;
  std::vector<float> gradient;
  std::vector<ranked_row> ranked;
};

scored score(const std::string& name, const std::vector<float>& output,
             const std::vector<float>& labels, const std::vector<float>& weights) {
  section model = model_section("", name);
  const auto loss = make_loss(model, {"last", {std::ssize(output) / std::ssize(labels)}});
  const batch rows{.rows = labels.size(), .labels = labels, .weights = weights};
  scored result{.gradient = output};
  for (const auto& metric : loss->metrics(loss->score(output, rows, 1, result.gradient), 0.125))
    result.metrics.insert(metric);
  loss->rank(output, rows, result.ranked);
  return result;
}

auto near(const std::string& name, double value) {
  return Pair(name, testing::DoubleNear(value, 1e-6));
}

TEST(losses, both_losses_of_two_classes_give_the_same_metrics_and_ranks) {
  const float logit = std::log(3.0F);
  const double loss = -(3 * std::log(0.75) + std::log(0.25)) / 4;
  for (const scored& result :
       {score("binary_cross_entropy", {logit, 9, -logit}, {1, 7, 1}, {3, 0, 1}),
        score("cross_entropy", {0, logit, 9, 9, logit, 0}, {1, 7, 1}, {3, 0, 1})}) {
    EXPECT_THAT(result.metrics, ElementsAre(near("accuracy", 0.75), near("auc", 0.125),
                                            near("log_loss", loss), near("loss", loss),
                                            near("mean_label", 1), near("mean_prediction", 0.625)));
    ASSERT_EQ(result.ranked.size(), 2U);
    EXPECT_FLOAT_EQ(result.ranked[1].probability, 0.25);
    EXPECT_EQ(result.ranked[0].weight, 3);
  }
}

TEST(losses, binary_takes_huge_logits_and_soft_labels) {
  const scored huge = score("binary_cross_entropy", {1e4, -1e4}, {0, 0.25}, {1, 1});
  EXPECT_EQ(huge.metrics.at("loss"), 6250);
  EXPECT_EQ(huge.metrics.at("accuracy"), 0.375);
  EXPECT_THAT(huge.gradient, ElementsAre(1, -0.25));
  EXPECT_THAT(error_from([] { score("binary_cross_entropy", {0}, {-1}, {1}); }),
              HasSubstr("from 0 to 1, not -1"));
}

TEST(losses, other_losses_rank_nothing) {
  const scored numbers = score("mse", {1, 5}, {3, 4}, {1, 3});
  EXPECT_THAT(numbers.metrics,
              ElementsAre(near("loss", 1.75), near("mean_label", 3.75), near("mean_prediction", 4),
                          near("rmse", std::sqrt(1.75))));
  const scored three = score("cross_entropy", {0, 0, 0}, {0}, {1});
  EXPECT_THAT(three.metrics, ElementsAre(near("accuracy", 1), near("log_loss", std::log(3)),
                                         near("loss", std::log(3))));
  EXPECT_EQ(numbers.ranked.size() + three.ranked.size(), 0U);
  EXPECT_EQ(labels_of(model_section("", "mse")), label_kind::number);
  EXPECT_EQ(labels_of(model_section("", "binary_cross_entropy")), label_kind::binary);
}

std::optional<double> auc_of(std::span<const ranked_row> rows, std::size_t piece) {
  auc_tally tally;
  for (std::size_t first = 0; first < rows.size(); first += piece)
    tally.add(rows.subspan(first, std::min(piece, rows.size() - first)));
  return tally.value();
}

TEST(auc, is_the_weighted_share_of_pairs_in_the_right_order) {
  const random_stream random(1, "auc");
  std::vector<ranked_row> rows;
  // Neighbouring floats, with many ties.
  for (std::uint64_t row = 0; row < 300; ++row) {
    rows.push_back({0.5F + static_cast<float>(random.below(row, 40)) * 0x1p-24F,
                    static_cast<float>(random.below(row + 300, 3)) / 2, random.uniform(row + 600)});
  }
  double right = 0;
  double all = 0;
  for (const ranked_row& one : rows) {
    for (const ranked_row& zero : rows) {
      const double weight = 1.0 * one.weight * one.label * zero.weight * (1 - zero.label);
      all += weight;
      if (one.probability >= zero.probability)
        right += one.probability == zero.probability ? weight / 2 : weight;
    }
  }
  EXPECT_NEAR(auc_of(rows, 7).value(), right / all, 1e-12);
  EXPECT_EQ(auc_of(std::vector<ranked_row>{{0.1F, 1, 1}, {0.2F, 1, 1}}, 1), std::nullopt);
  EXPECT_EQ(auc_of({}, 1), std::nullopt);
}

TEST(auc, drops_one_bit_only_once_its_bins_are_full) {
  // Each positive row is one float above a negative one, so dropping a bit makes them tie.
  std::vector<ranked_row> rows;
  for (std::size_t row = 0; row < auc_tally::most_bins; ++row)
    rows.push_back({0.5F + static_cast<float>(row) * 0x1p-24F, static_cast<float>(row % 2), 1});
  constexpr double pairs = auc_tally::most_bins / 2.0;
  EXPECT_EQ(auc_of(rows, rows.size()), 0.5 + 0.5 / pairs);
  rows.push_back({0.75, 1, 1});
  EXPECT_EQ(auc_of(rows, 1000), (pairs / 2 + 1) / (pairs + 1));
}

}  // namespace
}  // namespace troupe::internal
