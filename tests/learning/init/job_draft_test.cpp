#include "learning/init/job_draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "config/json_text.hpp"
#include "learning/base/random.hpp"
#include "learning/job/prepared_job.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// A number below `limit` that depends only on the row and on `name`.
int drawn(std::string_view name, int row, int limit) {
  return static_cast<int>(random_stream(1, name).below(row, limit));
}

struct made_column {
  std::string name;
  std::function<std::string(int row)> cell;
};

made_column of_numbers(std::string name, const std::function<double(int row)>& number) {
  return {std::move(name), [number](int row) { return fmt::to_string(number(row)); }};
}

made_column one_of(const std::string& name, const std::vector<std::string>& cells) {
  return {name, [=](int row) { return cells[drawn(name, row, static_cast<int>(cells.size()))]; }};
}

int clicks(int row) {
  return drawn("y", row, 3) == 0 ? 1 : 0;
}

class job_draft_test : public testing::Test {
 protected:
  /// The label `y` and a column `city` come last, unless `columns` has a `y`.
  void write(std::vector<made_column> columns, std::string_view separator = ",") {
    if (std::ranges::count(columns, "y", &made_column::name) == 0)
      columns.push_back(of_numbers("y", clicks));
    columns.push_back(one_of("city", {"Oslo", "Portland, OR", "New York", ""}));
    std::string text;
    for (int row = has_header ? -1 : 0; row < rows; ++row) {
      std::vector<std::string> cells;
      cells.reserve(columns.size());
      for (const made_column& column : columns)
        cells.push_back('"' + (row < 0 ? column.name : column.cell(row)) + '"');
      text += fmt::format("{}\n", fmt::join(cells, separator));
    }
    request.files = folder.write("rows.csv", text);
  }

  /// The job, which is also shown to be ready to run.
  json job() {
    draft = draft_job(request);
    EXPECT_NO_THROW(prepared_job(parse_job(draft.text, {}))) << draft.text;
    return parse_json(draft.text, "job", {});
  }

  /// Each feature but `city`, as its name and the values of its other keys.
  std::vector<std::string> features() {
    std::vector<std::string> lines;
    const json all = job()["data"]["features"];
    for (json feature : all) {
      std::string line = feature["name"].get<std::string>() + ' ';
      line += feature["type"].get<std::string>();
      for (const char* const key : {"transform", "unit", "separator", "keys_of", "dim"})
        line += feature.contains(key) ? ' ' + feature[key].dump() : "";
      if (line != "city id" && feature["type"] != "bucket")
        lines.push_back(line);
    }
    return lines;
  }

  std::string refusal() {
    return error_from([&] { draft_job(request); });
  }

  scratch_folder folder;
  int rows = 400;
  bool has_header = true;
  draft_request request{.labels = {"y"}};
  job_draft draft;
};

TEST_F(job_draft_test, tells_ids_that_look_like_numbers_from_quantities) {
  write({of_numbers("userID", [](int row) { return drawn("a", row, 90); }),
         {"a", [](int row) { return fmt::format("{:05}", 37 * drawn("b", row, 60)); }},
         of_numbers("b", [](int row) { return 700'001 + 911 * drawn("c", row, 40); }),
         of_numbers("c", [](int row) { return 20'000 + 500 * drawn("d", row, 40); }),
         of_numbers("price_per_item", [](int row) { return drawn("e", row, 90); }),
         of_numbers("d", [](int row) { return std::exp(drawn("f", row, 100) / 10.0); }),
         one_of("member", {"True", "False"})});
  EXPECT_THAT(features(), ElementsAre("userID id", "a id", "b id", R"(c number "standardize")",
                                      R"(price_per_item number "standardize")",
                                      R"(d number "log1p")", "member id"));
}

TEST_F(job_draft_test, lets_labels_and_counts_show_whether_the_order_of_numbers_matters) {
  rows = 3000;
  const auto first = [](int row) { return drawn("a", row, 60); };
  const auto second = [](int row) { return drawn("b", row, 60); };
  const auto popular = [](int row) { return drawn("c", row, 1 + drawn("d", row, 40)) * 37 % 211; };
  const auto mixed = [&](int row) { return row % 2 == 0 ? popular(row) : drawn("e", row, 211); };
  write({of_numbers("a", first), of_numbers("b", second), of_numbers("c", mixed),
         of_numbers("y", [&](int row) {
           return drawn("effect", first(row), 60) + second(row) > drawn("y", row, 120) ? 1 : 0;
         })});
  EXPECT_THAT(features(), ElementsAre("a id", R"(b number "standardize")", "c id"));
}

TEST_F(job_draft_test, leaves_out_what_teaches_nothing) {
  write({of_numbers("", [](int row) { return row; }),
         of_numbers("shuffled", [](int row) { return row * 173 % 401; }),
         of_numbers("in_each_file", [](int row) { return row % 100; }),
         of_numbers("with_gaps", [](int row) { return 37 * row + drawn("a", row, 30); }),
         {"with_blank", [](int row) { return row == 2 ? "" : std::to_string(row); }},
         {"order", [](int row) { return fmt::format("A-{}", row); }},
         one_of("constant", {"7"}),
         one_of("blank", {"", "NA"})});
  EXPECT_THAT(features(), ElementsAre());
  EXPECT_THAT(draft.text, AllOf(HasSubstr("column_0: left out: it numbers the rows"),
                                HasSubstr("order: left out: nearly every row has a value"),
                                HasSubstr("blank: left out: it is empty")));
}

TEST_F(job_draft_test, leaves_out_copies_of_the_label_and_warns_of_what_gives_it) {
  write({{"outcome", [](int row) { return clicks(row) == 1 ? "won" : "lost"; }},
         of_numbers("revenue", [](int row) { return clicks(row) * (1 + drawn("a", row, 99)); }),
         of_numbers("score", [](int row) { return clicks(row) + drawn("b", row, 99) / 100.0; })});
  EXPECT_THAT(features(), ElementsAre(R"(score number "standardize")"));
  EXPECT_THAT(draft.warnings, ElementsAre(HasSubstr("outcome: left out: it is a copy of y"),
                                          HasSubstr("revenue: left out: it is empty or 0"),
                                          HasSubstr("it alone gives y")));

  // Every click has the greatest level, but so have other rows.
  write(
      {of_numbers("level", [](int row) { return clicks(row) == 1 ? 3 : 1 + drawn("a", row, 3); })});
  job();
  EXPECT_THAT(draft.warnings, ElementsAre());

  const auto price = [](int row) { return 1000.5 + drawn("y", row, 5000); };
  write({of_numbers("y", price), of_numbers("log", [&](int row) { return std::log(price(row)); })});
  EXPECT_THAT(features(), ElementsAre());
}

TEST_F(job_draft_test, leaves_out_copies_with_other_spellings_blanks_or_exceptions) {
  const std::vector<std::string> spellings{"no", "No", "N", "yes", "Yes", "Y"};
  const auto word = [&](int row) { return spellings[clicks(row) == 1 ? 3 : 0]; };
  write(
      {{"respelt", [&](int row) { return spellings[3 * clicks(row) + drawn("a", row, 3)]; }},
       {"partial", [&](int row) { return row % 3 == 0 ? "" : word(row); }},
       of_numbers("stale", [](int row) { return row % 100 == 0 ? 1 - clicks(row) : clicks(row); }),
       of_numbers("hint", [](int row) { return row % 10 == 0 ? 1 - clicks(row) : clicks(row); })});
  EXPECT_THAT(features(), ElementsAre("hint id"));
  write({of_numbers("old", [](int row) { return row % 30 == 0 ? 1 - clicks(row) : clicks(row); })});
  EXPECT_THAT(features(), ElementsAre("old id"));
  EXPECT_THAT(draft.warnings, ElementsAre(HasSubstr("it alone gives y")));

  const auto price = [](int row) { return 1000.5 + drawn("y", row, 5000); };
  write({of_numbers("y", price),
         of_numbers("euros", [&](int row) { return row % 97 == 0 ? 0 : 0.92 * price(row); }),
         {"band", [&](int row) { return price(row) < 2500 ? "low" : "high"; }}});
  EXPECT_THAT(features(), ElementsAre("band id"));
  EXPECT_THAT(draft.warnings, ElementsAre(HasSubstr("euros: left out: it is a copy of y"),
                                          HasSubstr("it alone gives the range of y")));

  // Both are nearly always 0, and so in order by chance.
  write({of_numbers("y", [&](int row) { return row % 19 == 0 ? price(row) : 0; }),
         of_numbers("refund", [&](int row) { return row % 19 == 1 ? price(row) : 0; })});
  job();
  EXPECT_THAT(draft.warnings, ElementsAre());

  rows = 16;
  write({of_numbers("y", [](int row) { return row % 2; }),
         {"copy", [](int row) { return row % 2 == 0 ? "no" : "yes"; }}});
  EXPECT_THAT(features(), ElementsAre());
}

TEST_F(job_draft_test, takes_no_decimal_comma_for_a_list) {
  write({of_numbers("a", [](int row) { return drawn("a", row, 90) + 0.5; }),
         of_numbers("b", [](int row) { return drawn("b", row, 90) + 0.5; }),
         {"fee", [](int row) { return fmt::format("1.{},50", 100 + drawn("c", row, 99)); }}});
  job();
  EXPECT_THAT(draft.warnings, ElementsAre(AllOf(HasSubstr("fee: "), HasSubstr("decimal mark"))));
}

TEST_F(job_draft_test, gives_a_query_only_what_is_known_of_its_user) {
  const auto user = [](int row) { return drawn("a", row, 40); };
  const auto film = [](int row) { return drawn("b", row, 30); };
  write({{"country", [&](int row) { return user(row) % 3 == 0 ? "dk" : "se"; }},
         of_numbers("userId", user),
         of_numbers("y", film),
         {"genre", [&](int row) { return film(row) % 2 == 0 ? "drama" : "comedy"; }},
         one_of("rating", {"1", "2", "3", "4", "5"})});
  request.model = "two_tower";
  EXPECT_EQ(job()["model"], json::parse(R"({"type": "two_tower", "query": ["userId", "country"],
                                           "item": ["y", "genre"]})"));
}

TEST_F(job_draft_test, finds_lists_histories_and_vectors) {
  const auto list = [](const std::string& name, const std::string& between, int limit) {
    return [=](int row) {
      std::vector<int> items(1 + drawn(name, row, 5));
      for (int place = 0; int& item : items)
        item = drawn(name, 10 * row + ++place, limit);
      return fmt::format("{}", fmt::join(items, between));
    };
  };
  write({of_numbers("user", [](int row) { return drawn("a", row, 150); }),
         of_numbers("item", [](int row) { return drawn("b", row, 120); }),
         {"history", list("c", " ", 120)},
         {"genres", list("d", "|", 9)},
         one_of("tags", {"['a', 'b c']", "[]", "['b c']"}),
         one_of("title", {"[0.5, 1.5]", "[2, -1]", ""}),
         one_of("nested", {"[[1], [2]]", "[1]", "[3]"})});
  EXPECT_THAT(features(), ElementsAre("user id", "item id", R"(history sequence " " "item")",
                                      R"(genres ids "|")", "tags ids", "title vector 2"));
}

TEST_F(job_draft_test, finds_times_and_validates_a_log_on_its_latest_rows) {
  write({of_numbers("ts", [](int row) { return 1'700'000'000 + 4000 * row; }),
         {"born", [](int row) { return fmt::format("{}/03/19{}", 1 + row % 28, 50 + row % 37); }},
         of_numbers("time_on_site", [](int row) { return 30'000 + 10 * drawn("a", row, 900); })});
  EXPECT_THAT(features(), ElementsAre(R"(ts_hour time "seconds")", R"(ts_weekday time "seconds")",
                                      "born_weekday time", "born_month time",
                                      R"(time_on_site number "standardize")"));
  EXPECT_EQ(job()["data"]["day_first"], true);
  EXPECT_EQ(job()["data"]["split"]["by"], "ts");

  write({{"day", [](int row) { return fmt::format("{}/0{}/2024", 1 + row % 12, 1 + row % 7); }}});
  EXPECT_THAT(refusal(), AllOf(HasSubstr("\"day\""), HasSubstr("data.day_first")));
  request.data = read_data_settings({"data.day_first=false"});
  EXPECT_EQ(job()["data"]["day_first"], false);
}

TEST_F(job_draft_test, notices_one_odd_cell_and_how_numbers_are_written) {
  write({{"age",
          [](int row) { return row == 390 ? "unknown" : std::to_string(drawn("a", row, 70)); }},
         {"fee", [](int row) { return fmt::format("1.{},50", 100 + drawn("b", row, 99)); }},
         {"y", [](int row) { return row == 7 ? "" : std::to_string(clicks(row)); }}},
        ";");
  const json data = job()["data"];
  EXPECT_EQ(data["missing"], json::array({"unknown"}));
  EXPECT_EQ(data["decimal"], ",");
  EXPECT_EQ(data["max_bad_rows"], 1);
}

TEST_F(job_draft_test, warns_of_numbers_that_it_cannot_read_and_of_a_stray_class) {
  const auto spelt = [](const char* form) {
    return [form](int row) { return fmt::format(fmt::runtime(form), 100 + drawn("a", row, 99)); };
  };
  write({{"fee", spelt("${}.50")},
         {"mass", spelt("{} kg")},
         {"sum", spelt("1 {}.5")},
         {"y", [](int row) { return row == 7 ? "yse" : (clicks(row) == 1 ? "yes" : "no"); }}});
  EXPECT_THAT(features(), ElementsAre());
  EXPECT_THAT(draft.warnings, ElementsAre(HasSubstr("\"yse\" is so rare"), HasSubstr("fee: left"),
                                          HasSubstr("mass: left"), HasSubstr("sum: left")));
}

TEST_F(job_draft_test, chooses_the_loss_and_the_positive_class) {
  write({one_of("y", {"ham", "Ham.", "ham", "spam"})});
  EXPECT_EQ(job()["data"]["label_values"], json::parse(R"({"ham": 0, "Ham.": 0, "spam": 1})"));
  write({one_of("y", {"a", "b", "c"})});
  EXPECT_EQ(job()["model"]["loss"], "cross_entropy");
  write({one_of("y", {"1", "2", "5"}), one_of("class", {"1", "2", "5"})});
  request.labels = {"y", "CLASS"};
  EXPECT_EQ(job()["model"], json::parse(R"({"type": "mmoe", "tasks": {
      "y": {"loss": "mse"}, "class": {"loss": "cross_entropy"}}})"));
}

TEST_F(job_draft_test, names_columns_that_have_no_usable_name) {
  write({one_of("numeric", {"a", "b"}), one_of("x", {"a", "b"}), one_of("X", {"c", "d"}),
         one_of("two\nlines */", {"a", "b"})});
  EXPECT_THAT(features(), ElementsAre("numeric_ id", "x_1 id", "X_2 id", "two\\x0alines */ id"));
  has_header = false;
  write({one_of("x", {"a", "b"})}, "\t");
  EXPECT_THAT(refusal(), HasSubstr("data.columns"));
  request.labels = {"1"};
  EXPECT_THAT(features(), ElementsAre("column_0 id", "column_2 id"));
}

TEST_F(job_draft_test, reads_the_fields_of_json_objects) {
  std::string text;
  for (int row = 0; row < 60; ++row) {
    text += fmt::format(R"({{"user": {{"id": {}}}, "cart": [{{"sku": "s{}"}}], "y": {}}})",
                        drawn("a", row, 9), drawn("b", row, 9), clicks(row) == 1) +
            '\n';
  }
  request.files = folder.write("rows.jsonl", text);
  EXPECT_THAT(features(), ElementsAre("user.id id", "cart.sku ids"));
}

TEST_F(job_draft_test, refuses_with_the_cause) {
  write({one_of("y", {"1"})});
  EXPECT_THAT(refusal(), HasSubstr("it is \"1\" in every row"));
  request.files = folder.write("bad.csv", "y,a\n1,2\n0,3,4\n");
  EXPECT_THAT(refusal(), HasSubstr("bad.csv, line 3, column 3"));
  request.files = folder.write("head.csv", "y,a\n");
  EXPECT_THAT(refusal(), HasSubstr("has no rows"));
  request.files = folder.write("vain.csv", "y,a\n1,2\n0,2\n");
  EXPECT_THAT(refusal(), HasSubstr("no column is of use"));
  request.model = "dcn_v3";
  EXPECT_THAT(refusal(), HasSubstr("did you mean \"dcn_v2\""));
}

}  // namespace
}  // namespace troupe::internal
