#include <algorithm>
#include <troupe/troupe.hpp>

#include "tests/library/serving/requests/asking.hpp"

namespace troupe::internal {
namespace {

using testing::HasSubstr;

/// Users u0 to u2 have seen the films 0 to 8, three each.
struct film_run {
  film_run() {
    std::string rows = "user,age,film\n";
    for (int film = 0; film < 9; ++film)
      rows += fmt::format("u{0},{0},{1}\n", film / 3, film);
    folder.write("seen.csv", rows);
    troupe::job::parse(R"({
        "data": {"train": "seen.csv", "categorical": ["user", "film"], "numeric": ["age"]},
        "model": {"type": "two_tower", "query": ["user", "age"], "item": ["film"], "dim": 4,
                  "hidden": []},
        "train": {"steps": 3, "batch_size": 9}})",
                       folder.path())
        .run(folder / "run");
  }

  serving_options options() const {
    return {.model = folder / "run", .items = folder / "seen.csv"};
  }

  scratch_folder folder;
};

const film_run& trained_films() {
  static const film_run run;
  return run;
}

std::vector<int> films_in(const nlohmann::json& best) {
  std::vector<int> films;
  for (const nlohmann::json& item : best)
    films.push_back(std::stoi(item.at("film").get<std::string>()));
  return films;
}

TEST(recommend_request, ranks_the_items_as_their_pairs_score) {
  asked_model films(trained_films().options());
  const std::vector<float> scores = films.predict(R"({"context": {"user": "u1", "age": 1},
      "candidates": [{"film": 0}, {"film": 1}, {"film": 2}, {"film": 3}, {"film": 4}, {"film": 5},
                     {"film": 6}, {"film": 7}, {"film": 8}]})",
                                                  "score");
  films.answers.take_key_counts();
  const auto done =
      films.ask_all({{"POST", "/recommend",
                      R"({"k": 2, "rows": [{"user": "new", "age": 5}, {"user": "u1", "age": 1}]})"},
                     {"POST", "/recommend", R"({"rows": [{"user": "u1", "age": "old"}]})"},
                     {"POST", "/recommend", R"({"rows": [{"user": "u1", "age": 1}]})"}});
  EXPECT_EQ(done[1].status, 400);
  const auto best = nlohmann::json::parse(done[2].reply)["recommendations"][0];
  const std::vector<int> order = films_in(best);
  ASSERT_EQ(order.size(), 9);
  for (std::size_t place = 0; place < order.size(); ++place) {
    EXPECT_EQ(best[place]["rank"], place + 1);
    EXPECT_NEAR(best[place]["score"].get<float>(), scores[order[place]], 1e-5);
  }
  EXPECT_TRUE(
      std::ranges::is_sorted(order, std::greater{}, [&](int film) { return scores[film]; }));
  EXPECT_THAT(films_in(nlohmann::json::parse(done[0].reply)["recommendations"][1]),
              testing::ElementsAre(order[0], order[1]));
  EXPECT_THAT(films.answers.take_key_counts(),
              testing::ElementsAre(testing::FieldsAre("user", 3, 1)));
}

TEST(recommend_request, leaves_out_the_pairs_of_a_file_and_the_items_of_the_request) {
  serving_options options = trained_films().options();
  options.excluded = {options.items};
  const auto found = asked_model(options).ask("/recommend", R"({"exclude": [0, "8", 7.0, "none"],
      "context": {"age": 1}, "rows": [{"user": "u1"}, {"user": "u0"}]})")["recommendations"];
  EXPECT_THAT(films_in(found[0]), testing::UnorderedElementsAre(1, 2, 6));
  EXPECT_THAT(films_in(found[1]), testing::UnorderedElementsAre(3, 4, 5, 6));

  options.excluded = {trained_films().folder.write("homes.csv", "home,film\nh,2\n")};
  options.excluded_by = "home";
  asked_model by_home(options);
  EXPECT_THAT(films_in(by_home.ask(
                  "/recommend",
                  R"({"rows": [{"user": "u1", "age": 1, "home": "h"}]})")["recommendations"][0]),
              testing::UnorderedElementsAre(0, 1, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(by_home.ask("/recommend", R"({"rows": [{"user": "u1", "age": 1}]})", 400)["column"],
            "home");
}

TEST(recommend_request, refuses_what_it_cannot_answer) {
  asked_model films(trained_films().options());
  for (const char* const count : {"0", "-1", "1.5", "\"3\"", "100001"}) {
    EXPECT_THAT(films.refusal("/recommend", fmt::format(R"({{"rows": [], "k": {}}})", count)),
                HasSubstr("whole number"));
  }
  EXPECT_THAT(films.refusal("/recommend", R"({"rows": [], "exclude": [[1]]})"), HasSubstr("ids"));
  EXPECT_THAT(films.refusal("/recommend", R"({"rows": )" + repeated_json("{}", 1001) + "}", 413),
              HasSubstr("1000 queries"));
  const scratch_folder folder;
  const serving_options no_towers{.model = shop_model("mse").write(folder / "model"),
                                  .items = trained_films().options().items};
  EXPECT_THAT(error_from([&] { served_model{no_towers}; }), HasSubstr("no towers"));
}

}  // namespace
}  // namespace troupe::internal
