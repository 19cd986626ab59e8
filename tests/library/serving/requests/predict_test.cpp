#include <absl/strings/escaping.h>

#include <numeric>
#include <troupe/troupe.hpp>

#include "tests/library/serving/requests/asking.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string oslo_row = R"({"x": 1, "city": "Oslo", "shop": "A"})";

std::string rows_body(const std::string& rows) {
  return R"({"rows": [)" + rows + "]}";
}

TEST(predict_request, reads_rows_as_json_lines_are_read) {
  asked_model shops(shop_model("mse"));
  EXPECT_THAT(shops.predict("\xEF\xBB\xBF{\r\n \"rows\": [\r\n" + oslo_row + R"(,
      {"SHOP": " A ", "unread": {"a": [1, "b"]}, "City": null, "x": "0.25"
      },
      {"city": "\u004fslo", "shop": 7, "x": NaN
      }, {"city": "", "shop": "", "x": -2e1
      }]}
      )"),
              ElementsAre(7, 4.5, 1, -40));
  EXPECT_EQ(shops.ask("/predict", rows_body("")).dump(), R"({"predictions":[]})");
}

TEST(predict_request, names_results_as_the_command_does) {
  const std::string zero = rows_body(R"({"x": 0, "city": null, "shop": null})");
  EXPECT_EQ(asked_model(shop_model("binary_cross_entropy")).ask("/predict", zero).dump(),
            R"({"predictions":[{"probability":0.5}]})");
  asked_model classes(shop_model("cross_entropy"));
  EXPECT_EQ(classes.ask("/predict", zero)["predictions"][0].dump(),
            R"({"class":"no","probability_no":0.5,"probability_yes, twice":0.5})");
  EXPECT_EQ(classes.ask("/predict", rows_body(oslo_row))["predictions"][0]["class"], "yes, twice");
}

TEST(predict_request, adds_a_context_to_its_own_candidates_alone) {
  asked_model shops(shop_model("mse"));
  const std::string ranked = R"({"candidates": [{"x": 1, "shop": "A"}, {"shop": "B", "x": 2}],
                                 "context": {"city": "Oslo"}})";
  const auto done =
      shops.ask_all({{"POST", "/predict", ranked}, {"POST", "/predict", rows_body(R"({"x": 1})")}});
  EXPECT_EQ(done[0].reply, R"({"predictions":[{"prediction":7},{"prediction":5}]})");
  EXPECT_EQ(done[0].rows, 2);
  EXPECT_EQ(done[1].status, 400);
  EXPECT_THAT(
      shops.refusal("/predict", R"({"context": {"x": 2}, "candidates": [)" + oslo_row + "]}"),
      StartsWith(R"(row 0, column "x": the context has this key too)"));
  EXPECT_THAT(shops.refusal("/predict", R"({"context": {"x": nope}, "candidates": []})"),
              StartsWith(R"(context, column "x": nope is no value)"));
}

TEST(predict_request, names_the_row_and_column_at_fault) {
  asked_model shops(shop_model("mse"));
  for (const auto& [row, column, reason] : std::vector<std::array<std::string, 3>>{
           {R"({"x": 1, "city": "Oslo"})", "shop", "does not have it"},
           {R"({"x": "many", "city": "", "shop": ""})", "x", "many"},
           {R"({"x": [1], "city": "", "shop": ""})", "x", "holds a list"},
           {R"({"x": 1, "city": {"a": 1}, "shop": ""})", "city", "holds an object"},
           {R"({"x": 1, "city": Oslo, "shop": ""})", "city", "no value of JSON"},
           {R"({"x": 1, "X": 2, "city": "", "shop": ""})", "x", "twice"},
           {R"({"x": 1 "city": "", "shop": ""})", "", "not valid JSON"},
           {R"({"x": 1, "city": "", "shop": "", "unread": tru})", "", "no value of JSON"},
           {R"({"x": 3e38, "city": "", "shop": ""})", "", "not finite"},
           {R"([1, "Oslo", "A"])", "", "must be an object"}}) {
    const auto reply = shops.ask("/predict", rows_body(fmt::format("{},{}", oslo_row, row)), 400);
    EXPECT_EQ(reply.value("row", -1), 1) << row;
    EXPECT_EQ(reply.value("column", ""), column) << row;
    EXPECT_THAT(reply.value("error", ""), testing::AllOf(StartsWith("row 1"), HasSubstr(reason)));
  }
  // The later row's fault shows first.
  EXPECT_THAT(shops.refusal("/predict", rows_body(R"({"x": "a", "city": "", "shop": ""}, {})")),
              StartsWith(R"(row 0, column "x")"));
}

TEST(predict_request, refuses_a_body_that_is_no_request) {
  asked_model shops(shop_model("mse"));
  const std::string deep = std::string(5000, '[') + std::string(5000, ']');
  for (const auto& [body, reason] : std::vector<std::array<std::string, 2>>{
           {" ", "no JSON object"},
           {"[" + oslo_row + "]", "no JSON object"},
           {"{}", R"(no "rows")"},
           {R"({"row": []})", R"(did you mean "rows")"},
           {R"({"rows": {}})", "must be a list"},
           {R"({"rows": [], "rows": []})", "twice"},
           {R"({"rows": [], "candidates": []})", "both"},
           {R"({"rows": [], "k": 3})", "/recommend"},
           {R"({"rows": [)", "not valid JSON"},
           {R"({"rows": []}{})", "not valid JSON"},
           {rows_body("{\"x\": \"\xFF\"}"), "not UTF-8"},
           {rows_body(R"({"unread": )" + deep + "}"), "deeper than the limit of 64"}})
    EXPECT_THAT(shops.refusal("/predict", body), HasSubstr(reason));
}

TEST(predict_request, limits_the_work_of_one_request) {
  asked_model shops(shop_model("mse"));
  const auto ranking = [](std::size_t bytes, std::size_t count) {
    return fmt::format(R"({{"context": {{"x": 1, "shop": "A", "city": "{}"}}, "candidates": {}}})",
                       std::string(bytes, 'a'), repeated_json("{}", count));
  };
  EXPECT_EQ(shops.predict(ranking(1, 10'000)), std::vector<float>(10'000, 6));
  EXPECT_THAT(shops.refusal("/predict", ranking(1, 10'001), 413), HasSubstr("10000 candidates"));
  EXPECT_THAT(shops.refusal("/predict", ranking(2'000, 9'000), 413), HasSubstr("bytes of context"));
  EXPECT_THAT(shops.refusal("/predict", R"({"rows": )" + repeated_json("{}", 100'001) + "}", 413),
              HasSubstr("100000 rows"));
}

TEST(predict_request, gives_each_request_of_a_batch_its_own_results) {
  asked_model shops(shop_model("mse"));
  const std::array<std::string, 4> endings{"", R"(,{"x": 1})", R"(,{"x":"a","city":1,"shop":1})",
                                           R"(,{"x": 3e38, "city": 1, "shop": 1})"};
  std::vector<exchange> asked;
  for (std::size_t number = 0; number < 24; ++number) {
    std::string rows = repeated_json(fmt::format(R"({{"x":{},"city":1,"shop":1}})", number),
                                     1 + number * number * 3);
    rows.insert(rows.size() - 1, endings[number % 4]);
    asked.push_back({"POST", "/predict", fmt::format(R"({{"rows": {}}})", rows)});
  }
  const std::vector<exchange> done = shops.ask_all(asked);
  for (std::size_t number = 0; number < done.size(); ++number) {
    const std::size_t rows = 1 + number * number * 3;
    const auto reply = nlohmann::json::parse(done[number].reply);
    if (number % 4 == 0)
      EXPECT_EQ(reply["predictions"].dump(),
                repeated_json(fmt::format(R"({{"prediction":{}}})", 2 * number), rows));
    else
      EXPECT_EQ(reply["row"], rows);
  }
}

TEST(predict_request, fails_only_the_request_that_meets_a_damaged_row_of_a_table) {
  test_model made = odd_index_model("libsvm");
  made.set_table("wide", 1, {{1, {1}}, {3, {NAN}}});
  const auto done = asked_model(made).ask_all(
      {{"POST", "/predict", rows_body(R"({"indices": [3], "values": [1]})")},
       {"POST", "/predict", rows_body(R"({"indices": [1], "values": [2]})")}});
  EXPECT_EQ(done[0].status, 500);
  EXPECT_EQ(done[1].reply, R"({"predictions":[{"prediction":2}]})");
}

TEST(predict_request, answers_any_damage_to_a_body_with_json) {
  asked_model shops(shop_model("mse"));
  for (const auto& [path, whole] : std::vector<std::array<std::string, 2>>{
           {"/predict",
            R"({"context":{"x":7,"u":[true,{"a":null}]},"rows":[{"city":"","shop":"b"}]})"},
           {"/v2/models/shops/infer",
            R"({"id":"a","parameters":{"p":[true]},"outputs":[{"name":"prediction"}],"inputs":[)"
            R"({"name":"x","shape":[1,1],"datatype":"FP32","data":[[7]]},)"
            R"({"name":"city","shape":[1],"datatype":"BYTES","data":["a"]},)"
            R"({"name":"shop","shape":[1],"datatype":"BOOL","data":[true]}]})"}}) {
    std::vector<exchange> asked{{"POST", path, whole}};
    for (std::size_t place = 0; place < whole.size(); ++place) {
      asked.push_back({"POST", path, whole.substr(0, place)});
      for (const char* const other : {"", "{", "}", "[", "]", ",", ":", "\"", "\xFF"})
        asked.push_back({"POST", path, std::string(whole).replace(place, 1, other)});
    }
    const std::vector<exchange> done = shops.ask_all(asked);
    EXPECT_EQ(done.front().status, 200);
    for (const exchange& each : done) {
      EXPECT_TRUE(nlohmann::json::accept(each.reply)) << each.body;
      EXPECT_TRUE(each.status == 400 || (each.status == 200 && nlohmann::json::accept(each.body)))
          << each.body;
    }
  }
}

TEST(predict_request, counts_unknown_keys_by_feature) {
  asked_model shops(shop_model("mse"));
  shops.predict(rows_body(oslo_row + R"(, {"x": 1, "city": "Oslo", "shop": "new"})"));
  EXPECT_THAT(shops.answers.take_key_counts(),
              ElementsAre(FieldsAre("city", 2, 0), FieldsAre("shop", 2, 1)));
  EXPECT_THAT(shops.answers.take_key_counts(), testing::IsEmpty());
}

TEST(predict_request, scores_lists_and_nested_columns_as_the_library_does) {
  const scratch_folder folder;
  folder.write("train.csv", "y;user.id;seen.id;price;title\n1;7;a b;3,5;1 2\n0;8;c;1,25;3 0\n");
  troupe::job::parse(R"({
      "data": {"train": "train.csv", "validation": "train.csv", "label": "y", "decimal": ",",
        "features": [
        {"name": "user", "type": "id", "column": "user.id"},
        {"name": "seen", "type": "ids", "column": "seen.id", "separator": " "},
        {"name": "price", "type": "number"}, {"name": "title", "type": "vector", "dim": 2}]},
      "model": {"type": "logistic"}, "train": {"steps": 2, "batch_size": 2}})",
                     folder.path())
      .run(folder / "run");
  const auto library = troupe::model::load(folder / "run");
  const auto expected = [&](std::string_view user, std::string_view seen) {
    const std::vector<troupe::model::cell> cells{
        {"user.id", user}, {"seen.id", seen}, {"price", "1,125"}, {"title", "1 2"}};
    return testing::FloatNear(library.predict({.cells = cells}).at(0), 1e-6F);
  };
  asked_model served({.model = folder / "run"});
  // With the decimal comma of the training file, 1.125 would be over a thousand.
  EXPECT_THAT(served.predict(R"({"context": {"price": 1.125, "title": [1, 2]}, "candidates": [
      {" User ": {"id": 7}, "seen": [{"id": "a"}, {"id": "b"}]}, {"user.id": "8", "seen.id": "a c"},
      {"user": null, "seen": []}]})",
                             "probability"),
              ElementsAre(expected("7", "a b"), expected("8", "a c"), expected("", "")));
  EXPECT_THAT(error_from([&] {
                served_model({folder / "run", "m", {"data.colour=1"}});
              }),
              HasSubstr("colour"));
}

TEST(predict_request, takes_the_indices_of_libsvm_and_libffm) {
  asked_model libsvm(odd_index_model("libsvm"));
  EXPECT_THAT(libsvm.predict(rows_body(R"({"indices": [5, 3, 4, 7], "values": [2, 0.5, 9, null]},
                                          {"indices": [], "values": null})")),
              ElementsAre(11.5, 0));
  EXPECT_THAT(libsvm.refusal("/predict", rows_body(R"({"indices": [1, 3], "values": [1]})")),
              StartsWith(R"(row 0, column "values": has 1 value)"));
  EXPECT_THAT(libsvm.refusal("/predict", rows_body(R"({"indices": [-1], "values": [1]})")),
              StartsWith(R"(row 0, column "indices")"));
  asked_model libffm(odd_index_model("libffm"));
  const auto in_field = [](int field) {
    return rows_body(fmt::format(R"({{"indices": [3], "values": [2], "fields": [{}]}})", field));
  };
  EXPECT_THAT(libffm.predict(in_field(1)), ElementsAre(6));
  EXPECT_THAT(libffm.refusal("/predict", in_field(2)), StartsWith("row 0: feature 3"));
}

TEST(predict_request, takes_an_image_as_a_list_in_base64_or_as_a_tensor) {
  asked_model images({.model = format_1_fixture / "run"});
  std::vector<std::uint8_t> pixels(256);
  std::iota(pixels.begin(), pixels.end(), 0);
  const auto library = troupe::model::load(format_1_fixture / "run");
  const std::string& name = library.outputs().front();
  const auto expected = testing::FloatNear(library.predict({.image = pixels}).at(0), 1e-6F);
  const std::string list = nlohmann::json(pixels).dump();
  EXPECT_THAT(images.predict(rows_body(fmt::format(
                                 R"({{"image": {}}}, {{"image": "{}"}})", list,
                                 absl::Base64Escape(std::string(pixels.begin(), pixels.end())))),
                             name),
              ElementsAre(expected, expected));
  for (const std::string image : {"[1, 2]", "[256]", "[[1]]", "\"?\"", "null"}) {
    EXPECT_THAT(images.refusal("/predict", rows_body(R"({"image": )" + image + "}")),
                StartsWith(R"(row 0, column "image")"));
  }
  const auto tensor = [&](std::string_view dimensions) {
    return fmt::format(R"({{"outputs": [{{"name": "{}"}}], "inputs": [
        {{"name": "image", "datatype": "UINT8", "shape": {}, "data": {}}}]}})",
                       name, dimensions, list);
  };
  const std::string path = "/v2/models/model/infer";
  EXPECT_THAT(images.ask(path, tensor("[1, 16, 16]"))["outputs"][0]["data"][0].get<float>(),
              expected);
  EXPECT_THAT(images.refusal(path, tensor("[1, 8, 32]")), HasSubstr("but the model takes"));
}

}  // namespace
}  // namespace troupe::internal
