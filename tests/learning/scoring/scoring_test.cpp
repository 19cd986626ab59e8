#include <limits>

#include "learning/scoring/evaluation.hpp"
#include "learning/scoring/predictions.hpp"
#include "tests/support/idx_files.hpp"
#include "tests/support/small_models.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

class scoring : public testing::Test {
 protected:
  saved_model load(const test_model& model) const {
    return saved_model(model.write(folder / "model.safetensors"));
  }

  std::string predict(const saved_model& saved, const std::string& text,
                      const stream_options& options = {}) {
    std::string out;
    skipped =
        write_predictions(saved, {folder.write("rows", text)}, options,
                          *make_result_lines("csv", [&](std::string_view piece) { out += piece; }))
            .skipped_rows;
    return out;
  }

  scratch_folder folder;
  std::uint64_t skipped = 0;
  const section lenient = read_data_settings({"data.max_bad_rows=1"});
};

TEST(saved_table, finds_every_key_and_no_other_at_any_size) {
  constexpr std::uint64_t high = std::uint64_t{1} << 63U;
  for (const std::size_t size : {0, 1, 2, 3, 7, 64, 101}) {
    std::vector<std::uint64_t> keys;
    std::vector<std::uint64_t> wanted{0, ~std::uint64_t{0}};
    std::vector<std::size_t> expected(2, saved_table::absent);
    for (std::size_t place = 0; place < size; ++place) {
      keys.push_back(high - 50 + 2 * place);
      wanted.insert(wanted.end(), {keys.back() + 1, keys.back()});
      expected.insert(expected.end(), {saved_table::absent, place});
    }
    std::vector<std::size_t> places(wanted.size(), 5);
    saved_table{keys}.find(wanted, places);
    EXPECT_EQ(places, expected) << size;
  }
}

TEST(saved_table, finds_keys_that_are_spread_evenly_or_crowded) {
  for (const int power : {1, 2, 5}) {
    std::vector<std::uint64_t> keys;
    for (std::uint64_t place = 0; place < 3000; ++place)
      keys.push_back(2 * static_cast<std::uint64_t>(std::pow(place, power)) *
                     (power == 1 ? 1ULL << 51U : 1));
    const saved_table table(keys);
    std::vector<std::size_t> places(keys.size());
    table.find(keys, places);
    for (std::size_t place = 0; place < keys.size(); ++place)
      ASSERT_EQ(places[place], place) << power;
    std::vector<std::uint64_t> others(keys.size());
    std::ranges::transform(keys, others.begin(), [](std::uint64_t key) { return key - 1; });
    table.find(others, places);
    EXPECT_THAT(places, testing::Each(saved_table::absent)) << power;
  }
}

TEST_F(scoring, predict_names_its_columns_by_the_loss) {
  const std::string rows = "shop,x,city\nB,0,Rome\nA,-500,Oslo\nA,500,Lima\n";
  EXPECT_EQ(predict(load(shop_model("mse")), rows + "B,0.05,Rome\n"),
            "prediction\n0\n-995\n1004\n0.1\n");
  EXPECT_EQ(predict(load(shop_model("binary_cross_entropy")), rows), "probability\n0.5\n0\n1\n");
  EXPECT_EQ(predict(load(shop_model("cross_entropy")), rows),
            "class,probability_no,\"probability_yes, twice\"\n"
            "no,0.5,0.5\nno,1,0\n\"yes, twice\",0,1\n");
}

TEST_F(scoring, predict_quotes_kept_cells_and_keeps_the_place_of_a_bad_row) {
  const saved_model saved = load(shop_model("mse"));
  const std::string rows =
      "id,x,city,shop\n\"a \"\"b\"\"\nc\",1,Oslo,B\nd,oops,Oslo,B\ne,2,Rome,A\n";
  EXPECT_EQ(predict(saved, rows, {.keep = {"id", "city"}, .settings = lenient}),
            "id,city,prediction\n\"a \"\"b\"\"\nc\",Oslo,3\nd,Oslo,\ne,Rome,8\n");
  EXPECT_EQ(predict(saved, rows, {.settings = lenient}), "prediction\n3\n\"\"\n8\n");
  EXPECT_EQ(skipped, 1U);
  EXPECT_THAT(error_from([&] { predict(saved, rows); }), HasSubstr("oops"));
  EXPECT_THAT(error_from([] { read_data_settings({"train.seed=1"}); }),
              StartsWith("--set train.seed=1: "));
}

TEST_F(scoring, predict_keeps_the_order_of_many_batches) {
  std::string rows;
  std::string expected = "prediction\n";
  for (int row = 0; row < 2500; ++row) {
    const int index = row % 211 + 2;
    rows += fmt::format("0 1:{} {}:2\n", row, index);
    expected += fmt::format("{}\n", row + (index < 200 ? 2 * index * (index % 2) : 0));
  }
  EXPECT_EQ(predict(load(odd_index_model("libsvm")), rows), expected);
}

TEST_F(scoring, eval_gives_metrics_and_each_columns_unknown_keys) {
  const auto file =
      folder.write("rows",
                   "x,city,shop,y\n0,Oslo,A,\"yes, twice\"\n0,Oslo,B,no\noops,a,b,no\n"
                   "0,Rome,B,\"yes, twice\"\n-9,Oslo,C,no\n");
  const file_evaluation result =
      evaluate(load(shop_model("binary_cross_entropy")), {file}, lenient);
  EXPECT_EQ(result.rows, 4U);
  EXPECT_EQ(result.skipped_rows, 1U);
  EXPECT_THAT(result.metrics, AllOf(Contains(Pair("auc", 0.75)), Contains(Pair("accuracy", 0.5))));
  EXPECT_THAT(result.unknown_keys, ElementsAre(Pair("city", 0.25), Pair("shop", 0.75)));
}

TEST_F(scoring, eval_names_fields_by_number_and_otherwise_the_source) {
  const auto plain = folder.write("plain", "3 1:1 2:1 3:1 5:2\n");
  EXPECT_THAT(evaluate(load(odd_index_model("libsvm")), {plain}, {}).unknown_keys,
              ElementsAre(Pair("features", 0.25)));
  const auto fields = folder.write("fields", "2 0:1:1 1:2:1 1:3:1\n");
  EXPECT_EQ(to_json(evaluate(load(odd_index_model("libffm")), {fields}, {})), R"({
  "rows": 1,
  "loss": 4.0,
  "rmse": 2.0,
  "mean_prediction": 4.0,
  "mean_label": 2.0,
  "skipped_rows": 0,
  "unknown_keys": {
    "0": 0.0,
    "1": 0.5
  }
}
)");
}

TEST_F(scoring, a_format_1_run_scores_as_its_summary_says) {
  const saved_model saved(format_1_fixture / "run");
  const auto images = format_1_fixture / "train-images.idx";
  const file_evaluation result =
      evaluate(saved, {images, format_1_fixture / "train-labels.idx"}, {});
  EXPECT_THAT(result.metrics, AllOf(Contains(Pair("loss", DoubleNear(2.2051157, 1e-5))),
                                    Contains(Pair("accuracy", 8.0 / 18))));
  const std::string text = predict(saved, contents_of(images));
  EXPECT_THAT(text, StartsWith("class,probability_0,probability_1,"));
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 19);

  const auto labels = folder.write("labels", idx_content({18}, std::string(17, 0) + '\n'));
  EXPECT_THAT(error_from([&] {
                evaluate(saved, {images, labels}, {});
              }),
              StartsWith("row 18: has label 10"));
}

TEST_F(scoring, refuses_a_foreign_or_inconsistent_file) {
  constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
  using keys = std::vector<std::uint64_t>;
  const std::vector<std::pair<std::function<void(test_model&)>, std::string>> cases{
      {[](test_model& model) { model.metadata.clear(); }, "is not a Troupe model"},
      {[](test_model& model) { model.metadata["troupe.format"] = "3"; }, "has model format 3"},
      {[](test_model& model) { model.metadata["troupe.model"] = "{"; }, "metadata is damaged"},
      {[](test_model& model) { model.metadata["troupe.preprocessing"] = "[]"; }, "is damaged"},
      {[](test_model& model) { model.tensors.erase("wide.keys"); }, "wide.keys is missing"},
      {[](test_model& model) { model.set("fc.bias", "[1]", {0}); }, "belongs to no layer"},
      {[](test_model& model) { model.set("fc.weight", "[1]", {0}); }, "needs [1, 1]"},
      {[](test_model& model) { model.set("wide.values", "[1, 1]", {0}); }, "needs [2, 1]"},
      {[](test_model& model) {
         model.set("wide.keys", "[2]", {0, 1});
       },
       "has type F32"},
      {[](test_model& model) { model.set("fc.weight", "[1, 1]", {not_a_number}); }, "not finite"},
      {[](test_model& model) {
         model.tensors.at("wide.keys") = {"[2]", keys{2, 1}};
       },
       "ascending"},
  };
  const test_model whole = shop_model("mse");
  for (const auto& test : cases) {
    test_model model = whole;
    test.first(model);
    EXPECT_THAT(error_from([&] { load(model); }),
                AllOf(StartsWith(folder / "model.safetensors"), HasSubstr(test.second)));
  }
  EXPECT_THAT(error_from([] { return saved_model(format_1_fixture); }),
              HasSubstr("holds no model.safetensors"));
}

TEST_F(scoring, a_table_is_read_only_where_rows_need_it) {
  test_model model = odd_index_model("libsvm");
  model.set_table("wide", 1, {{1, {3}}, {2, {std::numeric_limits<float>::infinity()}}});
  const saved_model saved = load(model);
  EXPECT_EQ(predict(saved, "0 1:1\n"), "prediction\n3\n");
  EXPECT_THAT(error_from([&] { predict(saved, "0 2:1\n"); }), HasSubstr("wide.values holds"));
  EXPECT_THAT(error_from([&] { predict(saved, "0 1:1\n0 1:3e38\n"); }),
              StartsWith("row 2: the model's result is not finite"));
}

}  // namespace
}  // namespace troupe::internal
