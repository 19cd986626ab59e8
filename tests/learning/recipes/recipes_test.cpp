
#include "learning/job/job_checks.hpp"
#include "learning/recipes/recipe.hpp"
#include "tests/learning/net/feature_rows.hpp"
#include "tests/learning/net/lone_worker.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<task_label> one_number{{"y", label_kind::number}};
const std::vector<task_label> three_classes{{"y", label_kind::classes, {"a", "b", "c"}}};
const std::vector<task_label> mixed_labels{{"clicked", label_kind::binary},
                                           {"kind", label_kind::classes, {"a", "b", "c"}}};

const source_part item_history{.feature = "history", .keys_of = "item"};
const std::vector<source_part> every_kind{{"price"}, {"title"}, {"user"},
                                          {"item"},  {"tags"},  item_history};
const std::vector<source_part> own_widths{{.feature = "user", .dim = 2},
                                          {"tags"},
                                          {.feature = "item", .dim = 5},
                                          {.feature = "history", .keys_of = "item", .dim = 5}};

/// `keys` are further members of the section, each after a comma.
expanded_recipe expanded(std::string_view type, const std::vector<source>& sources,
                         std::string_view keys = "",
                         const std::vector<task_label>& labels = one_number) {
  section model = section::parse(fmt::format(R"({{"type": "{}"{}}})", type, keys), "model");
  std::vector<model_task> tasks = read_tasks(model, labels);
  return expand_recipe(
      model,
      {.sources = sources, .tasks = std::move(tasks), .optimizer = R"({"lr":0.5,"type":"sgd"})"});
}

graph recipe_graph(std::string_view type, const std::vector<source>& sources,
                   std::string_view keys = "", const std::vector<task_label>& labels = one_number) {
  const model_spec model =
      read_model(section::parse(expanded(type, sources, keys, labels).model, "model"));
  return build_graph(model, read_heads(model.options, labels), sources, layer_types());
}

std::vector<std::string_view> recipes_with_labels() {
  std::vector<std::string_view> names;
  for (const recipe_type& type : recipe_types()) {
    if (type.reads_labels)
      names.push_back(type.name);
  }
  return names;
}

/// Returns whether the recipe takes these sources. If it does, it must read them all.
bool takes(std::string_view type, const std::vector<source>& sources,
           const std::vector<task_label>& labels) {
  try {
    const graph model = recipe_graph(type, sources, R"(, "hidden": [4, 3])", labels);
    std::vector<std::string> unread;
    note_unread_sources(model, sources, unread);
    EXPECT_THAT(unread, ElementsAre()) << type;
    EXPECT_EQ(model.heads.size(), labels.size());
    return true;
  } catch (const error& cause) {
    EXPECT_THAT(cause.what(), HasSubstr(fmt::format("model.type: {} needs", type)));
    return false;
  }
}

TEST(recipes, read_every_feature_or_say_what_to_add) {
  const std::vector<std::pair<std::vector<source>, std::string>> cases{
      {sources_of_features(every_kind), ""},
      {sources_of_features(own_widths), ""},
      // Features may have the names that a recipe gives its layers.
      {sources_of_features({{"embedding"}, {"features"}, {"item"}, item_history}), ""},
      {sources_of_features({{"user"}, {"price"}}), "din"},
      {sources_of_features({{"user"}, {"history"}}), "din"},
      {sources_of_features({{"history"}}), "fm deepfm dlrm din"},
      {sources_of_features({{"user"}}), "fm deepfm dlrm din"},
      {sources_of_features({{"price"}, {"title"}}), "din"},
      {{{"features", {}, source_kind::keys}}, "dlrm din"},
      {{{"features", {1}, source_kind::keys}}, "dlrm din"},
      {{{"features", {3}, source_kind::keys}}, "din"},
      {{{"image", {1, 2, 2}}}, "din"}};
  for (const auto& [sources, expected] : cases) {
    for (const auto& labels : {one_number, three_classes, mixed_labels}) {
      std::vector<std::string_view> refusing = recipes_with_labels();
      std::erase_if(refusing, [&, &offered = sources](std::string_view type) {
        return takes(type, offered, labels);
      });
      EXPECT_EQ(fmt::format("{}", fmt::join(refusing, " ")), expected) << sources.back().name;
    }
  }
}

TEST(recipes, give_their_tables_true_gradients) {
  for (const auto& features : {every_kind, own_widths}) {
    const std::vector<source> sources = sources_of_features(features);
    const batch rows = rows_of_features(sources, [](const source_part&) { return 0U; });
    for (const std::string_view type : recipes_with_labels()) {
      SCOPED_TRACE(type);
      const std::string keys =
          fmt::format(R"(, "dim": 3, "hidden": [4], "batch_norm": false, "dropout": 0{})",
                      type == "dcn_v2" ? R"(, "cross_layers": 2)" : "");
      lone_worker worker(recipe_graph(type, sources, keys), sources, rows);
      const double loss = worker.step();
      for (const auto& [table, sent] : std::map(worker.pushed)) {
        expect_close(
            sent, numerical_gradient(worker.tables[table], 0x1p-10F, [&] { return worker.step(); }),
            2e-3 * std::max(loss, 1.0));
      }
    }
  }
}

TEST(recipes, keep_one_table_for_each_width_and_decay_them_all) {
  for (const std::string_view type : {"fm", "deepfm", "dlrm", "din"}) {
    std::set<std::string> embeddings;
    const graph model =
        recipe_graph(type, sources_of_features(own_widths), R"(, "dim": 3, "embedding_decay": 2)");
    for (const table_spec& table : model.tables) {
      section options = table.options;
      EXPECT_EQ(options.child("optimizer").json_text(),
                R"({"lr":0.5,"type":"sgd","weight_decay":2.0})");
      if (table.name.starts_with("embedding"))
        embeddings.insert(fmt::format("{} {}", table.name, table.dim));
    }
    EXPECT_THAT(embeddings, ElementsAre("embedding 3", "embedding.item 5", "embedding.user 2"));
  }
}

TEST(recipes, say_which_options_do_nothing_and_refuse_those_of_others) {
  const std::vector<source> sources = sources_of_features(every_kind);
  EXPECT_THAT(expanded("fm", sources, R"(, "dim": 4, "hidden": [8])").notes,
              ElementsAre(HasSubstr("model.hidden does nothing in this fm model")));
  const auto refusal = [&](std::string_view type, std::string_view keys) {
    return error_from([&] { expanded(type, sources, keys); });
  };
  EXPECT_THAT(refusal("dcnv2", ""), HasSubstr(R"(did you mean "dcn_v2"?)"));
  EXPECT_THAT(refusal("fm", R"(, "experts": 2)"), HasSubstr("model.experts: unknown key"));
  EXPECT_THAT(refusal("din", R"(, "hidden": [8, 0])"), HasSubstr("model.hidden[1]: expected"));
  EXPECT_THAT(refusal("din", R"(, "dropout": 1)"), HasSubstr("must be below 1"));
  EXPECT_THAT(refusal("mmoe", R"(, "hidden": [])"), HasSubstr("experts need a hidden layer"));
}

TEST(recipes, stand_in_place_of_layers) {
  const auto refusal = [](std::string_view model) {
    return error_from([&] { read_model(section::parse(model)); });
  };
  EXPECT_THAT(refusal(R"({"type": "fm", "layers": []})"), HasSubstr("keep one of them"));
  EXPECT_THAT(refusal(R"({"dim": 4})"), HasSubstr("or name a ready-made model"));
  EXPECT_THAT(refusal(R"({"typ": "fm"})"), HasSubstr(R"(did you mean "type"?)"));
  EXPECT_THAT(refusal(R"({"layer": []})"), HasSubstr(R"(did you mean "layers"?)"));
}

}  // namespace
}  // namespace troupe::internal
