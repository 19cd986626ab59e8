// Models that go on with other features, from a checkpoint of random values.

#include "learning/continuing/continued_run.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numeric>

#include "learning/net/graph/feature_names.hpp"
#include "learning/tables/distinct_keys.hpp"
#include "learning/tables/table_snapshot.hpp"
#include "tests/learning/net/feature_rows.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr range every_shard{0, table_shards};

std::shared_ptr<const optimizer> adam_rule() {
  section options = section::parse(R"({"type": "adam"})");
  return make_optimizer(options);
}

/// A model with its values, on the rows of its features.
class day {
 public:
  /// All its values and state are random, and it has a row for each key.
  day(const std::vector<source_part>& features, const std::string& layers)
      : day(features, layers, nullptr) {}

  /// It continues `before`, and has made no step.
  day(const std::vector<source_part>& features, const std::string& layers, const day* before)
      : model_(std::make_shared<graph>(graph_of_features(features, layers))),
        rows_(rows_of_features(sources_of_features(features), [](const source_part& part) {
          return std::hash<std::string>{}(key_owner(part));
        })) {
    if (before != nullptr)
      run.emplace(checkpoint(before->folder_.path()), *before->model_, model_, adam_rule(), 1,
                  identity_);
    for (std::size_t number = 0; number < model_->parameters.size(); ++number) {
      for (const char* field : {"values", "exp_avg", "exp_avg_sq"})
        fields_[{model_->parameters[number].name, field}] = start_field(number, field);
    }
    for (std::size_t number = 0; number < model_->tables.size(); ++number)
      tables_.push_back(start_table(number));
    save();
  }

  const std::vector<float>& field(const std::string& tensor,
                                  const std::string& name = "values") const {
    return fields_.at({tensor, name});
  }

  std::vector<float> scores(phase set) const {
    net runner(model_, 1);
    runner.begin(rows_, {.set = set});
    for (std::size_t layer = 0; layer < model_->layers.size(); ++layer) {
      const graph_layer& node = model_->layers[layer];
      std::vector<float> values;
      for (const parameter_use& use : node.uses)
        std::ranges::copy(field(model_->parameters[use.parameter].name),
                          std::back_inserter(values));
      batch_keys keys(1);
      std::vector<float> rows;
      if (node.table) {
        keys.index(runner.keys_of_source(node.input_numbers.front()).entries);
        rows.resize(keys.keys().size() * model_->tables[*node.table].dim);
        tables_[*node.table].pull(keys.keys(), pull_kind::evaluation, rows);
      }
      runner.forward(layer, values, {keys.slots(), rows});
    }
    std::vector<float> results;
    runner.predict(results);
    return results;
  }

  std::optional<continued_run> run;

 private:
  std::vector<float> start_field(std::size_t number, const std::string& name) const {
    const parameter& tensor = model_->parameters[number];
    std::vector<float> values = noise(element_count(tensor.dimensions), tensor.name + name);
    if (name == "exp_avg_sq" || tensor.averaging)
      std::ranges::for_each(values, [](float& value) { value += 1.5F; });
    // In pieces, as Servers read it.
    for (std::size_t first = 0; run && first < values.size(); first += 5)
      run->read(number, name, first,
                std::span(values).subspan(first, std::min<std::size_t>(5, values.size() - first)));
    return values;
  }

  sparse_table start_table(std::size_t number) const {
    const table_spec& spec = model_->tables[number];
    const table_settings settings{spec.name, spec.dim, spec.initial_deviation, 1, adam_rule()};
    if (run)
      return run->start_table(number, settings, every_shard);
    sparse_table table(settings, every_shard);
    net runner(model_, 1);
    runner.begin(rows_, {});
    batch_keys keys(1);
    keys.index(runner.keys_of_table(number));
    for (const std::uint64_t key : keys.keys())
      table.restore_row(key, 0, noise(spec.dim, spec.name + std::to_string(key)));
    return table;
  }

  void save() {
    std::vector<run_key> runs;
    std::vector<std::span<const float>> values;
    for (const auto& [key, held] : fields_) {
      runs.push_back({key.first, key.second, {0, held.size()}});
      values.emplace_back(held);
    }
    std::vector<std::shared_ptr<table_snapshot>> snapshots;
    for (sparse_table& table : tables_)
      snapshots.push_back(table.snapshot());
    write_manifest(
        folder_.path(),
        {.identity = identity_,
         .shards = {write_shard(folder_.path() / "shard-0.bin", runs, values, snapshots)}});
  }

  std::shared_ptr<const graph> model_;
  batch rows_;
  job_identity identity_;
  std::map<std::pair<std::string, std::string>, std::vector<float>> fields_;
  std::vector<sparse_table> tables_;
  scratch_folder folder_;
};

void expect_same_scores(const day& one, const day& other) {
  for (const phase set : {phase::test, phase::train})
    expect_close(one.scores(set), other.scores(set), 1e-5);
}

const std::string wide_layer =
    R"({"name": "wide", "type": "sparse_linear", "inputs": "categorical", "units": 1})";
const std::string embed_layer =
    R"({"name": "embed", "type": "embedding", "inputs": "categorical", "dim": 2})";

const std::string logistic_layers = wide_layer + R"(,
    {"name": "numbers", "type": "linear", "inputs": "numeric", "units": 1},
    {"type": "add", "inputs": ["wide", "numbers"]})";

/// `between` comes before the first linear layer.
std::string deep_layers(const std::string& between = "", const std::string& more_inputs = "") {
  return fmt::format(R"({}, {}, {{"name": "pairs", "type": "fm"}},
      {{"type": "concat", "inputs": ["embed", "numeric"{}]}}, {}
      {{"name": "fc", "type": "linear", "units": 3}}, {{"type": "batch_norm"}}, {{"type": "tanh"}},
      {{"name": "deep", "type": "linear", "units": 1}},
      {{"type": "add", "inputs": ["wide", "pairs", "deep"]}})",
                     wide_layer, embed_layer, more_inputs, between);
}

const std::vector<source_part> monday_features{{"price"}, {"user"}, {"item"}};
const std::vector<source_part> tuesday_features{{"title"}, {"item"}, {"tags"},
                                                {"price"}, {"age"},  {"user"}};

TEST(continued_run, added_and_reordered_features_leave_the_scores_as_they_were) {
  for (const std::string& layers :
       {logistic_layers,
        wide_layer + R"(, {"name": "pairs", "type": "fm", "inputs": "categorical", "dim": 2},
                        {"type": "add", "inputs": ["wide", "pairs"]})",
        deep_layers(), deep_layers(R"({"type": "batch_norm"}, {"type": "relu"},)"),
        deep_layers(R"({"type": "sigmoid"}, {"type": "dropout", "p": 0},)"),
        embed_layer + R"(, {"type": "batch_norm"}, {"type": "layer_norm", "normalized_shape": 2},
                         {"type": "flatten"}, {"type": "linear", "units": 1})"}) {
    SCOPED_TRACE(layers);
    const day monday(monday_features, layers);
    const day tuesday(tuesday_features, layers, &monday);
    expect_same_scores(tuesday, monday);
    expect_same_scores(day(monday_features, layers, &tuesday), monday);
  }
}

TEST(continued_run, columns_keep_their_state_and_new_ones_can_be_learnt) {
  const day monday(monday_features, deep_layers());
  const day tuesday({{"age"}, {"price"}, {"tags"}, {"item"}}, deep_layers(), &monday);
  EXPECT_THAT(tuesday.run->notes(),
              ElementsAre(R"(added 2 features: "age", "tags")", R"(dropped 1 feature: "user")"));
  // A row was user, item, price, and is tags, item, age, price.
  const auto second_row = [](const day& model, const char* field) {
    const std::vector<float>& all = model.field("fc.weight", field);
    return std::vector(all.begin() + std::ssize(all) / 3, all.end() - std::ssize(all) / 3);
  };
  std::vector<float> old = second_row(monday, "values");
  EXPECT_THAT(second_row(tuesday, "values"),
              ElementsAre(testing::Ne(0), testing::Ne(0), old[2], old[3], 0, old[4]));
  old = second_row(monday, "exp_avg");
  EXPECT_THAT(second_row(tuesday, "exp_avg"), ElementsAre(0, 0, old[2], old[3], 0, old[4]));
  old = second_row(monday, "exp_avg_sq");
  const auto mean = testing::FloatEq(std::accumulate(old.begin(), old.end(), 0.0F) / 5);
  EXPECT_THAT(second_row(tuesday, "exp_avg_sq"),
              ElementsAre(mean, mean, old[2], old[3], mean, old[4]));
}

TEST(continued_run, rows_that_start_at_zero_never_meet_weights_of_zero) {
  const std::string layers = R"(
      {"type": "embedding", "inputs": "categorical", "dim": 1, "init_std": 0}, {"type": "flatten"},
      {"type": "batch_norm"}, {"name": "out", "type": "linear", "units": 1})";
  const day monday({{"user"}}, layers);
  const day tuesday({{"user"}, {"item"}}, layers, &monday);
  expect_same_scores(tuesday, monday);
  EXPECT_NE(tuesday.field("out.weight")[1], 0);
}

TEST(continued_run, layers_come_and_go_with_their_features_though_others_are_unnamed) {
  const day monday(monday_features, deep_layers());
  std::vector<source_part> features = monday_features;
  features.push_back({.feature = "history", .keys_of = "item"});
  const day tuesday(
      features,
      R"({"name": "past", "type": "embedding", "inputs": "history", "pooling": "mean"},)" +
          deep_layers("", R"(, "past")"),
      &monday);
  expect_same_scores(tuesday, monday);
  EXPECT_EQ(tuesday.field("batch_norm_6.weight"), monday.field("batch_norm_5.weight"));
  expect_same_scores(day(monday_features, deep_layers(), &tuesday), monday);

  const day no_numbers({{"user"}}, wide_layer);
  const day numbers({{"user"}, {"price"}}, logistic_layers, &no_numbers);
  expect_same_scores(numbers, no_numbers);
  EXPECT_THAT(numbers.field("numbers.weight", "exp_avg_sq"), Each(testing::Gt(0)));
  const day other_numbers({{"user"}, {"age"}}, logistic_layers);
  EXPECT_EQ(day({{"user"}, {"price"}}, logistic_layers, &other_numbers).field("numbers.bias"),
            other_numbers.field("numbers.bias"));
}

TEST(continued_run, features_with_their_own_dim_come_and_go_with_their_tables) {
  const std::string layers =
      embed_layer + R"(, {"type": "concat"}, {"type": "linear", "units": 1})";
  const day monday({{"user"}, {"item"}}, layers);
  const source_part tags{.feature = "tags", .dim = 3};
  const day tuesday({{"item"}, tags, {"user"}}, layers, &monday);
  expect_same_scores(tuesday, monday);
  const day wednesday({{"user"}, {"item"}}, layers, &tuesday);
  expect_same_scores(day({tags, {"user"}, {"item"}}, layers, &wednesday), monday);
}

TEST(continued_run, refuses_a_new_feature_that_must_have_an_effect) {
  const auto refusal = [](const std::vector<source_part>& features, const std::string& layers) {
    const day monday(monday_features, layers);
    expect_same_scores(day({{"item"}, {"user"}, {"price"}}, layers, &monday), monday);
    return error_from([&] { const day refused(features, layers, &monday); });
  };
  EXPECT_THAT(refusal(tuesday_features, deep_layers(R"({"name": "n", "type": "layer_norm"},)")),
              HasSubstr("cannot start with no effect, since the layer_norm layer 'n'"));
  EXPECT_THAT(refusal(tuesday_features, R"(
      {"type": "embedding", "inputs": "categorical", "dim": 1, "pooling": "mean"})"),
              HasSubstr("takes the mean over all its fields"));
  EXPECT_THAT(refusal(tuesday_features, embed_layer + R"(, {"type": "sigmoid"}, {"type": "fm"})"),
              HasSubstr("the sigmoid layer 'sigmoid_1' does not give zeros"));
  EXPECT_THAT(refusal({{"price"}, {"user"}, {"item"}, {.feature = "tags", .keys_of = "item"}},
                      logistic_layers),
              HasSubstr("it shares the rows of \"item\" in the table wide"));
}

TEST(continued_run, remembers_the_rows_that_a_dropped_feature_has_left) {
  const day monday(monday_features, logistic_layers);
  const day tuesday({{"price"}, {"user"}}, logistic_layers, &monday);
  const day wednesday({{"price"}, {"user"}}, logistic_layers, &tuesday);
  EXPECT_THAT(error_from([&] { const day refused(monday_features, logistic_layers, &wednesday); }),
              HasSubstr("still has rows for it from an earlier run"));
}

TEST(continued_run, refuses_a_new_feature_that_is_frozen) {
  const day monday({{"user"}}, wide_layer);
  const source_part item{.feature = "item", .is_frozen = true};
  EXPECT_THAT(error_from([&] {
                const day refused({{"user"}, item}, wide_layer, &monday);
              }),
              HasSubstr("\"item\" is frozen, but that run has no rows for it"));
}

TEST(continued_run, refuses_any_other_change_that_comes_with_new_features) {
  const day monday(monday_features, deep_layers());
  const auto refusal = [&](const std::string& layers) {
    return error_from([&] { const day refused(tuesday_features, layers, &monday); });
  };
  EXPECT_THAT(refusal(deep_layers(R"({"type": "relu"},)")),
              HasSubstr("the layer 'fc' does not read what it read"));
  EXPECT_THAT(refusal(deep_layers(R"({"name": "more", "type": "linear", "units": 2},)")),
              HasSubstr("the layer 'more' is only here"));
  EXPECT_THAT(refusal(deep_layers() + R"(, {"type": "tanh"})"),
              HasSubstr("the loss does not read"));
  std::string wider = deep_layers();
  wider.replace(wider.find("\"units\": 3"), 10, "\"units\": 4");
  EXPECT_THAT(refusal(wider), HasSubstr("the layer 'fc' is {"));
}

}  // namespace
}  // namespace troupe::internal
