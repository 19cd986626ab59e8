// Layers that read features by name, and the tables that they share, divide and freeze.

#include "learning/job/job_checks.hpp"
#include "tests/learning/net/feature_rows.hpp"
#include "tests/learning/net/lone_worker.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<source_part> shop_features{
    {"price"}, {"user"}, {"item"}, {"tags"}, {.feature = "history", .keys_of = "item"}};

std::vector<source_part> shop_with(std::uint32_t item_dim, bool is_item_frozen = false) {
  std::vector<source_part> features = shop_features;
  features[2].dim = features[4].dim = item_dim;
  features[2].is_frozen = features[4].is_frozen = is_item_frozen;
  return features;
}

/// Ends `layers` with one that reads `inputs`.
std::string topped(const std::string& layers, const std::string& inputs) {
  return fmt::format(
      R"({}, {{"type": "concat", "inputs": [{}]}}, {{"name": "out", "type": "linear", "units": 1}})",
      layers, inputs);
}

lone_worker shop_worker(const std::vector<source_part>& features, const std::string& layers) {
  const std::vector<source> sources = sources_of_features(features);
  return {graph_of_features(features, layers), sources,
          rows_of_features(sources, [](const source_part&) { return 0U; })};
}

/// Such as `embed 4`.
std::vector<std::string> tables_and_dims(const graph& model) {
  std::vector<std::string> tables;
  for (const table_spec& table : model.tables)
    tables.push_back(fmt::format("{} {}", table.name, table.dim));
  return tables;
}

/// What the layers before the last `concat` give, where the row of key k is all k + 1.
std::vector<float> joined_output(const std::vector<source_part>& features,
                                 const std::string& layers) {
  const auto model = std::make_shared<graph>(graph_of_features(features, layers));
  const batch rows =
      rows_of_features(sources_of_features(features), [](const source_part&) { return 0U; });
  net runner(model, 1);
  runner.begin(rows, {});
  for (std::size_t layer = 0; layer + 1 < model->layers.size(); ++layer) {
    const graph_layer& node = model->layers[layer];
    std::vector<std::uint32_t> slots;
    std::vector<float> table;
    if (node.table) {
      for (const key_entry& entry : runner.keys_of_source(node.input_numbers.front()).entries)
        slots.push_back(static_cast<std::uint32_t>(entry.key));
      for (std::size_t key = 0; key < key_count; ++key)
        table.insert(table.end(), model->tables[*node.table].dim, static_cast<float>(key + 1));
    }
    runner.forward(layer, {}, {slots, table});
  }
  const auto output = runner.output_of(model->sources.size() + model->layers.size() - 2);
  return {output.begin(), output.end()};
}

const std::string embed_and_history = topped(R"(
    {"name": "past", "type": "embedding", "inputs": "history", "pooling": "mean"},
    {"name": "embed", "type": "embedding", "inputs": "categorical", "dim": 2, "init_std": 0.5},
    {"name": "wide", "type": "sparse_linear", "inputs": "categorical", "units": 1})",
                                             R"("past", "embed", "wide", "price")");

TEST(feature_layers, a_graph_holds_only_the_features_that_it_reads) {
  std::vector<source_part> features = shop_features;
  for (int number = 0; number < 1000; ++number)
    features.insert(features.begin(), {fmt::format("c{}", number)});
  const graph model = graph_of_features(
      features, topped(R"({"name": "t", "type": "embedding", "inputs": " TAGS", "dim": 2})",
                       R"("t", "Price")"));
  EXPECT_EQ(model.sources.size(), 4U);
  EXPECT_THAT(model.wanted_features, ElementsAre(1002, 1005));
  EXPECT_THAT(model.layers[1].input_numbers, ElementsAre(4, 2));
  EXPECT_THAT(
      error_from([&] { graph_of_features(features, R"({"type": "fm", "inputs": "histroy"})"); }),
      HasSubstr("nor a feature; did you mean \"history\"?"));
}

TEST(feature_layers, features_change_no_default_and_no_name_of_a_layer) {
  EXPECT_THAT(graph_of_features({{"user"}, {"item"}}, R"({"type": "sparse_linear", "units": 1})")
                  .layers[0]
                  .inputs,
              ElementsAre("categorical"));
  const graph listed_backwards = graph_of_features(shop_features, R"(
      {"name": "out", "type": "linear", "inputs": "price", "units": 1},
      {"name": "price", "type": "linear", "inputs": "numeric", "units": 3})");
  EXPECT_TRUE(listed_backwards.wanted_features.empty());
  EXPECT_EQ(listed_backwards.parameters[2].dimensions, (shape{1, 3}));
}

TEST(feature_layers, a_layer_takes_the_name_of_the_feature_that_it_reads) {
  const graph model = graph_of_features(shop_features, topped(R"(
      {"name": "wide", "type": "sparse_linear", "inputs": "item", "units": 1},
      {"name": "item", "type": "embedding", "inputs": "item", "dim": 3})",
                                                              R"("wide", "item")"));
  EXPECT_EQ(model.layers[2].output, shape{4});
  const graph stored =
      build_graph(read_model(section::parse(model.canonical)), sources_of_features(shop_features));
  EXPECT_EQ(stored.canonical, model.canonical);
  EXPECT_EQ(stored.layers[2].input_numbers, model.layers[2].input_numbers);
}

TEST(feature_layers, notes_the_features_that_reach_no_layer) {
  const auto notes_on = [](const std::string& layers) {
    std::vector<std::string> notes;
    note_unread_sources(graph_of_features(shop_features, layers),
                        sources_of_features(shop_features), notes);
    return notes;
  };
  EXPECT_THAT(notes_on(R"({"type": "sparse_linear", "inputs": "categorical", "units": 1})"),
              ElementsAre(HasSubstr("the source numeric"), HasSubstr("feature \"history\"")));
  EXPECT_THAT(notes_on(R"({"type": "sparse_linear", "inputs": "item", "units": 1})"),
              ElementsAre(HasSubstr("numeric"), HasSubstr("\"user\""), HasSubstr("\"tags\""),
                          HasSubstr("\"history\"")));
  EXPECT_THAT(notes_on(embed_and_history), testing::IsEmpty());
}

TEST(feature_layers, pools_weighted_keys_and_gives_zeros_for_none) {
  const auto pooled = [](const char* feature, const char* pooling) {
    return joined_output(
        shop_features,
        topped(
            fmt::format(
                R"({{"name": "e", "type": "embedding", "inputs": "{}", "dim": 1, "pooling": "{}"}})",
                feature, pooling),
            R"("e")"));
  };
  EXPECT_THAT(pooled("history", "none"), ElementsAre(1, 5, 1, 0, 0, 6, 0, 0, 0, 0, 2, 3));
  EXPECT_THAT(pooled("history", "sum"), ElementsAre(7, 6, 0, 5));
  expect_close<double>(pooled("history", "mean"), {7.0 / 3, 6, 0, 2.5}, 1e-6);
  EXPECT_THAT(pooled("tags", "none"), ElementsAre(5, 4, 0, 4));
  expect_close<double>(pooled("tags", "mean"), {5 / 1.5, 4, 0, 4}, 1e-6);
}

TEST(feature_layers, a_feature_shares_the_table_of_the_one_whose_keys_it_has) {
  const graph model = graph_of_features(shop_features, embed_and_history);
  EXPECT_THAT(tables_and_dims(model), ElementsAre("embed 2", "wide 1"));
  EXPECT_EQ(model.tables[0].initial_deviation, 0.5);
  const plan layout = make_plan(model, {});
  EXPECT_EQ(describe_field(model, layout.lookups[0], 2), "column \"tags\"");
  EXPECT_EQ(describe_field(model, layout.lookups[0], 5), "column \"history\"");
}

TEST(feature_layers, refuses_unclear_or_unfitting_sharing_and_says_what_to_write) {
  const auto tables = [](const std::string& item, const std::string& past, std::uint32_t dim = 0) {
    return tables_and_dims(graph_of_features(shop_with(dim), topped(fmt::format(R"(
        {{"name": "all", "type": "embedding", "inputs": "categorical", "dim": 2}},
        {{"name": "one", "type": "embedding", "inputs": "item"{}}},
        {{"name": "past", "type": "embedding", "inputs": "history"{}}})",
                                                                                item, past),
                                                                    R"("all", "one", "past")")));
  };
  const std::string own = R"(, "dim": 3)";
  const std::string shared = R"(, "table": "all")";
  EXPECT_THAT(error_from([&] { tables(own, ""); }),
              HasSubstr(R"(tables all and one, so it is unclear which this layer shares)"));
  EXPECT_THAT(tables(own, R"(, "table": "one")"), ElementsAre("all 2", "one 3"));
  EXPECT_THAT(tables(shared, ""), ElementsAre("all 2"));
  EXPECT_THAT(tables(shared, R"(, "table": "past", "dim": 5)"), ElementsAre("all 2", "past 5"));
  EXPECT_THAT(tables(shared, "", 4), ElementsAre("all 2", "all.item 4"));
  EXPECT_THAT(error_from([&] { tables(shared, own); }), HasSubstr("whose rows have 2"));
  EXPECT_THAT(error_from([&] { tables(shared, own, 4); }), HasSubstr("\"history\" has dim 4"));
  EXPECT_THAT(error_from([&] { tables(shared, R"(, "table": "one")"); }),
              HasSubstr(R"(write "table": "all")"));
}

TEST(feature_layers, features_with_a_dim_of_their_own_are_joined_in_their_order) {
  const std::string embed =
      R"({"name": "e", "type": "embedding", "inputs": "categorical", "dim": 1)";
  const std::vector<float> joined = joined_output(shop_with(2), topped(embed + "}", R"("e")"));
  EXPECT_THAT(joined, ElementsAre(2, 2, 2, 5, 3, 3, 3, 4, 4, 4, 4, 0, 1, 1, 1, 4));
  const auto refusal = [](const std::string& layers) {
    return error_from([&] { graph_of_features(shop_with(2), layers); });
  };
  EXPECT_THAT(refusal(embed + R"(}, {"type": "fm"})"), HasSubstr("all have the layer's dim"));
  EXPECT_THAT(refusal(embed + R"(, "pooling": "sum"})"), HasSubstr("\"item\" has dim 2"));
  EXPECT_THAT(refusal(R"({"type": "fm", "inputs": "categorical", "dim": 3})"),
              HasSubstr("\"item\" has dim 2"));
}

TEST(feature_layers, gradients_of_shared_and_divided_tables_match_finite_differences) {
  for (const std::uint32_t item_dim : {0, 3}) {
    lone_worker worker = shop_worker(shop_with(item_dim), embed_and_history);
    worker.step();
    const auto sent = worker.pushed;
    ASSERT_EQ(sent.size(), item_dim == 0 ? 2U : 3U);
    for (const auto& [name, gradient] : sent) {
      expect_close(gradient,
                   numerical_gradient(worker.tables[name], 0x1p-8F, [&] { return worker.step(); }),
                   2e-3);
    }
  }
}

TEST(feature_layers, a_frozen_table_gets_no_gradient_and_a_frozen_feature_marks_its_fields) {
  lone_worker own_table = shop_worker(shop_with(3, true), embed_and_history);
  own_table.step();
  EXPECT_FALSE(own_table.pushed.contains("embed.item"));
  EXPECT_TRUE(own_table.pushed.contains("embed"));

  const lone_worker one_table = shop_worker(shop_with(0, true), embed_and_history);
  EXPECT_THAT(one_table.layout().lookups[0].frozen_fields,
              ElementsAre(false, true, false, true, true, true));
  EXPECT_THAT(one_table.layout().lookups[1].frozen_fields, ElementsAre(false, true, false));

  const std::string wide = R"({"name": "w", "type": "sparse_linear", "inputs": "item", "units": 1)";
  lone_worker only_bias = shop_worker(shop_features, wide + R"(, "frozen": true})");
  only_bias.step();
  EXPECT_TRUE(only_bias.pushed.empty());
  EXPECT_EQ(only_bias.model->canonical, graph_of_features(shop_features, wide + "}").canonical);
  EXPECT_FALSE(graph_of_features(shop_with(0, true), wide + R"(, "frozen": false})")
                   .tables[0]
                   .has_frozen_rows());
}

}  // namespace
}  // namespace troupe::internal
