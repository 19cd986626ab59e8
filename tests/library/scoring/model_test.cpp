// Scores as a user's program would. Internal code only writes the model files.

#include <troupe/troupe.hpp>

#include <omp.h>

#include <cfenv>
#include <thread>

#include "tests/support/small_models.hpp"

namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;
using testing::StartsWith;
using troupe::model;
using troupe::internal::error_from;

/// The file is gone before the model is used, as when a newer one is renamed over it.
model load(const troupe::internal::test_model& made) {
  const troupe::internal::scratch_folder folder;
  return model::load(made.write(folder / "model.safetensors"));
}

model image_model() {
  return model::load(troupe::internal::format_1_fixture / "run");
}

std::vector<std::uint8_t> image_of(std::size_t number) {
  std::vector<std::uint8_t> pixels(256);
  for (std::size_t place = 0; place < pixels.size(); ++place)
    pixels[place] = static_cast<std::uint8_t>(place * number);
  return pixels;
}

TEST(model, gives_the_results_of_several_tasks_in_the_order_of_their_labels) {
  troupe::internal::test_model made("", "", R"({"format": "csv", "rules": 2, "labels": [
      {"name": "spent", "kind": "number", "classes": [], "values": {}},
      {"name": "click", "kind": "binary", "classes": ["no", "yes"], "values": {"no": 0, "yes": 1}}],
      "label": [{"name": "spent"}, {"name": "click"}], "numeric": [{"name": "x"}],
      "transforms": [{"type": "none"}]})");
  made.metadata["troupe.model"] = R"({"layers": [
      {"name": "out", "type": "linear", "units": 1, "bias": false}], "tasks": {
      "click": {"loss": "binary_cross_entropy", "layer": "out"},
      "spent": {"loss": "mse", "layer": "out"}}})";
  made.set("out.weight", "[1, 1]", {2});
  const model loaded = load(made);
  EXPECT_THAT(loaded.tasks(), ElementsAre("spent", "click"));
  EXPECT_THAT(loaded.outputs(), ElementsAre("spent.prediction", "click.probability"));
  EXPECT_THAT(loaded.classes("click"), ElementsAre("no", "yes"));
  EXPECT_THAT(loaded.classes(), IsEmpty());
  EXPECT_THAT(error_from([&] { loaded.classes("other"); }), HasSubstr("no task"));
  const std::vector<model::cell> zero{{"x", "0"}};
  const std::vector<model::cell> large{{"x", "50"}};
  EXPECT_THAT(loaded.predict(std::vector<model::row>{{.cells = zero}, {.cells = large}}),
              ElementsAre(0, 0.5, 100, 1));
}

TEST(model, scores_named_cells) {
  const model shops = load(troupe::internal::shop_model("binary_cross_entropy"));
  EXPECT_THAT(shops.columns(), testing::UnorderedElementsAre("x", "city", "shop"));
  EXPECT_THAT(shops.outputs(), ElementsAre("probability"));
  EXPECT_THAT(shops.classes(), ElementsAre("no", "yes, twice"));
  std::vector<model::cell> cells{{"id", "7"}, {"shop", "new"}, {"city", "Oslo"}, {"x", "0.5"}};
  EXPECT_THAT(shops.predict({.cells = cells}), ElementsAre(FloatNear(0.880797F, 1e-6F)));
  cells.pop_back();
  EXPECT_THAT(error_from([&] { shops.predict({.cells = cells}); }), HasSubstr("x"));
}

TEST(model, scores_features_of_every_type_as_training_did) {
  const troupe::internal::scratch_folder folder;
  const std::string header = "y,item,tags,seen,price,time,title\n";
  const std::string probe = "0,7,a|b c,9 8 7,3.5,2024-01-31 22:05,1 2\n";
  folder.write("train.csv", header + probe + "1,8,a,7,9,2024-02-01 10:00,3 0\n2,9,,,,,\n");
  folder.write("test.csv", header + probe);
  const troupe::job job = troupe::job::parse(R"({
      "data": {"train": "train.csv", "test": "test.csv", "label": "y", "features": [
        {"name": "item", "type": "id"},
        {"name": "tags", "type": "ids", "separator": "|", "pooling": "mean", "dim": 3},
        {"name": "seen", "type": "sequence", "separator": " ", "length": 2, "keys_of": "item"},
        {"name": "band", "type": "bucket", "column": "price", "quantiles": 2},
        {"name": "hour", "type": "time", "column": "time", "part": "hour"},
        {"name": "pair", "type": "cross", "of": ["tags", "hour"]},
        {"name": "price", "type": "number", "transform": "standardize"},
        {"name": "title", "type": "vector", "dim": 2}]},
      "model": {"loss": "mse", "layers": [
        {"name": "embed", "type": "embedding", "inputs": "categorical", "dim": 2, "init_std": 1},
        {"name": "past", "type": "embedding", "inputs": "seen"},
        {"type": "concat", "inputs": ["embed", "past", "price", "title"]},
        {"type": "linear", "units": 1}]},
      "train": {"steps": 2, "batch_size": 3, "optimizer": {"type": "sgd", "lr": 0.01}}})",
                                             folder.path());
  const auto expected = static_cast<float>(job.run(folder / "run").test.at("mean_prediction"));
  const model trained = model::load(folder / "run");
  const auto score = [&](std::string_view tags, std::string_view seen, std::string_view title) {
    const std::vector<model::cell> cells{{"item", "7"},  {"price", "3.5"}, {"time", "1706738700"},
                                         {"tags", tags}, {"seen", seen},   {"title", title}};
    return trained.predict({.cells = cells}).at(0);
  };
  EXPECT_NEAR(score("a|b c", "9 8 7", "1 2"), expected, 1e-5);
  EXPECT_NEAR(score(R"(["a", "b c"])", "[8, 7]", "[1, 2]"), expected, 1e-5);
  EXPECT_THAT(score("a|b c", "7 8", "1 2"), testing::Not(FloatNear(expected, 1e-3F)));
  EXPECT_THAT(error_from([&] { score("", "", "1 2 3"); }), StartsWith(R"(row 0: column "title")"));
  EXPECT_EQ(score("", "", ""), score("[]", "[]", "[0, 0]"));
}

TEST(model, scores_any_number_of_rows_of_features_and_outlives_a_bad_one) {
  const model odd = load(troupe::internal::odd_index_model("libffm"));
  EXPECT_THAT(odd.classes(), IsEmpty());
  std::vector<model::feature> features(2100);
  std::vector<model::row> rows;
  std::vector<float> expected;
  for (std::uint32_t row = 0; row < features.size(); ++row) {
    const std::uint32_t index = row % 200;
    features[row] = {index, 0.5, row % 2};
    rows.push_back({.features = {&features[row], 1}});
    expected.push_back(static_cast<float>(index * (index % 2)) / 2);
  }
  features[2050].field = 2;
  EXPECT_THAT(error_from([&] { odd.predict(rows); }), StartsWith("row 2050: "));
  features[2050].field = 0;
  EXPECT_EQ(odd.predict(rows), expected);
  EXPECT_THAT(odd.predict(model::row{}), ElementsAre(0));
  EXPECT_THAT(odd.predict(std::vector<model::row>{}), IsEmpty());
}

TEST(model, threads_get_what_one_thread_gets) {
  const model images = image_model();
  const model odd = load(troupe::internal::odd_index_model("libsvm"));
  std::vector<std::jthread> threads;
  // Enough threads that some share their idle workspaces.
  for (std::uint32_t number = 1; number < 140; number += 2) {
    threads.emplace_back([&, number, alone = images.predict({.image = image_of(number)})] {
      const std::vector<std::uint8_t> own = image_of(number);
      const std::vector<std::uint8_t> other = image_of(0);
      const std::vector<model::row> both{{.image = other}, {.image = own}};
      const std::vector<model::feature> features{{number}};
      for (int repeat = 0; repeat < 20; ++repeat) {
        ASSERT_EQ(images.predict(both[1]), alone);
        std::vector<float> second = images.predict(both);
        second.erase(second.begin(), second.begin() + 10);
        ASSERT_THAT(second, Pointwise(FloatNear(1e-6F), alone));
        ASSERT_THAT(odd.predict({.features = features}), ElementsAre(number));
      }
    });
  }
}

TEST(model, starts_no_thread_and_leaves_the_callers_settings_alone) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const std::vector<std::uint8_t> image = image_of(3);
  const std::vector<model::row> rows(500, {.image = image});
  const std::vector<float> expected = image_model().predict(rows);
  // Joining paths does inexact arithmetic of its own in libstdc++, so it comes first.
  const std::filesystem::path run = troupe::internal::format_1_fixture / "run";
  // OpenMP keeps a pool for each calling thread, so a new caller cannot borrow an earlier one's.
  std::thread([&] {
    const auto before = threads();
    omp_set_num_threads(5);
    omp_set_dynamic(1);
    omp_set_max_active_levels(3);
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    const std::vector<float> results = model::load(run).predict(rows);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    EXPECT_EQ(results, expected);
    EXPECT_THAT(
        (std::vector{omp_get_max_threads(), omp_get_dynamic(), omp_get_max_active_levels()}),
        ElementsAre(5, 1, 3));
    EXPECT_LE(threads(), before);
  }).join();
}

TEST(model, refuses_a_missing_file_and_a_row_of_the_wrong_kind) {
  EXPECT_THAT(error_from([] { model::load("/no/such/model"); }), StartsWith("/no/such/model: "));
  const std::vector<model::feature> features{{1}};
  EXPECT_THAT(error_from([&] { image_model().predict({.features = features}); }),
              HasSubstr("takes an image"));
}

}  // namespace
