// Several labels a row, and labels whose kind the rows decide.

#include <cmath>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const data_request left_open{.labels = label_kind::inferred};
const std::string three_labels = "'label': ['click', 'price', 'size'], 'numeric': 'x'";
const std::string mixed_rows =
    "x,size,price,click\n1,small,2.5,yes\n2,,7,no\n3,large,NA,\n4,huge,1,no\n5,?,,\n";

/// A line for each row.
std::vector<std::string> labels_in(const batch& rows) {
  std::vector<std::string> lines;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    const auto own = std::span{rows.labels}.subspan(row * rows.label_count, rows.label_count);
    lines.push_back(fmt::format("{}*{}", fmt::join(own, " "), rows.weights[row]));
  }
  return lines;
}

class label_files : public text_files {
 protected:
  /// `labels` has spaces between them.
  job_data open_labels(const std::string& labels, const data_request& request = left_open,
                       const std::string& keys = "") {
    return open("x,y\n1," + replace_all(labels, " ", "\n1,") + "\n",
                "'label': 'y', 'numeric': 'x'" + keys, request);
  }

  static label_kind kind_of(const job_data& data) {
    return data.preprocessing->task_labels().at(0).kind;
  }

  std::vector<std::string> labels_streamed(const job_data& data, std::string_view content,
                                           const std::string& settings = "") {
    const auto rows = load_preprocessor(data.preprocessing->to_json())
                          ->open({folder.write(std::to_string(++opened), content)},
                                 {.labelled = true, .settings = keys_of(settings)});
    batch some;
    std::vector<std::string> kept;
    rows->next(100, some, kept);
    return labels_in(some);
  }
};

TEST_F(label_files, an_inferred_kind_reads_as_if_the_job_had_given_it) {
  using enum label_kind;
  for (const auto& [labels, kind] :
       std::vector<std::pair<std::string, label_kind>>{{"0 1 1.0 +1", binary},
                                                       {"1 2 2", binary},
                                                       {"true FALSE True", binary},
                                                       {"yes no Yes NO", binary},
                                                       {"red green blue", classes},
                                                       {"yes no maybe", classes},
                                                       {"1 2 3", number},
                                                       {"0 0.25 1.10", number},
                                                       {"0.2 0.7", number}}) {
    SCOPED_TRACE(labels);
    const job_data inferred = open_labels(labels);
    EXPECT_EQ(kind_of(inferred), kind);
    expect_same(inferred, open_labels(labels, {.labels = kind}));
  }
}

TEST_F(label_files, a_third_value_counts_however_late_it_comes) {
  std::string numbers;
  std::string texts;
  for (int row = 0; row < 2100; ++row) {
    numbers += "0 1 ";
    texts += "true false ";
  }
  expect_same(open_labels(numbers + "2.50"),
              open_labels(numbers + "2.50", {.labels = label_kind::number}));
  expect_same(open_labels(texts + "other"),
              open_labels(texts + "other", {.labels = label_kind::classes}));
}

TEST_F(label_files, a_stray_text_among_numbers_is_a_bad_row_and_no_class) {
  EXPECT_THAT(error_from([&] { open_labels("0 1 oops 1"); }),
              HasSubstr("line 4, column 2 (y): unknown label \"oops\""));
  EXPECT_THAT(error_from([&] { open_labels("1 2 3 oops"); }),
              HasSubstr("line 5, column 2 (y): the label \"oops\" is not a finite number"));
}

TEST_F(label_files, given_values_or_an_earlier_run_decide_the_kind) {
  const auto with = [&](const std::string& values) {
    return kind_of(open_labels("a b c", left_open, ", 'label_values': {" + values + "}"));
  };
  EXPECT_EQ(with("'a': 0, 'b': 0, 'c': 1"), label_kind::binary);
  EXPECT_EQ(with("'a': 0, 'b': 2, 'c': 1"), label_kind::classes);
  EXPECT_EQ(with("'a': 0, 'b': 10, 'c': 1"), label_kind::number);
  const job_data later =
      open_labels("a c", {.labels = label_kind::inferred,
                          .kept_preprocessing = open_labels("a b c").preprocessing->to_run_json()});
  EXPECT_THAT(labels_in(whole_of(later.train)), ElementsAre("0*1", "2*1"));
}

TEST_F(label_files, rows_may_lack_any_of_several_labels) {
  const job_data data = open(mixed_rows, three_labels, left_open);
  const auto expected =
      ElementsAre("1 2.5 2*1", "0 7 nan*1", "nan nan 1*1", "0 1 0*1", "nan nan nan*1");
  EXPECT_THAT(labels_in(whole_of(data.train)), expected);
  EXPECT_THAT(labels_streamed(data, mixed_rows), expected);
  const job_data json = open(R"({"x": 1, "size": "small", "price": 2.5, "click": "yes"}
{"x": 2, "size": null, "price": 7, "click": "no"}
{"x": 3, "size": "large"}
{"x": 4, "size": "huge", "price": 1, "click": "no"}
{"x": 5}
)",
                             three_labels + ", 'format': 'jsonl'", left_open);
  EXPECT_THAT(labels_in(whole_of(json.train)), expected);
  EXPECT_EQ(json.train->fingerprint(), data.train->fingerprint());
  EXPECT_NE(open(replace_all(mixed_rows, "2,,7", "2,huge,7"), three_labels, left_open)
                .train->fingerprint(),
            data.train->fingerprint());
}

TEST_F(label_files, each_has_its_own_values_columns_and_bad_rows) {
  const job_data data =
      open("1,a,NA\n2,b,EU\n3,c,EU\n4,,NA\n",
           "'header': false, 'label': [2, 1], 'numeric': 0, 'max_bad_rows': 1, 'label_values': "
           "{'1': {'a': 1, 'b': 0}, '2': {'NA': 1, 'EU': 0}}",
           {.labels = label_kind::inferred, .labels_by_name = {{"1", label_kind::number}}});
  EXPECT_THAT(labels_in(whole_of(data.train)), ElementsAre("1 1*1", "0 0*1", "0 0*0", "1 nan*1"));
  EXPECT_EQ(data.preprocessing->task_labels().at(1).kind, label_kind::number);
  EXPECT_THAT(labels_streamed(data, "1,b,US\n", "'label_values': {'2': {'US': 1}}"),
              ElementsAre("1 0*1"));
  EXPECT_THAT(stream(data, "7\n8\n"), ElementsAre(HasSubstr(" 7"), HasSubstr(" 8")));
}

TEST_F(label_files, rows_that_lie_together_by_the_label_they_lack_are_mixed) {
  constexpr int rows = 68'000;
  std::string text = "x,a,b\n";
  for (int row = 0; row < rows; ++row)
    text += row < rows / 2 ? fmt::format("{},{},\n", row % 2, row % 2)
                           : fmt::format("{},,{}\n", row % 2, 1 - row % 2);
  const job_data data = open(text, "'label': ['a', 'b'], 'numeric': 'x'",
                             {.labels = label_kind::binary, .shuffles = true});
  batch first;
  batch_reader(data.train, {1000}, 0, 1).read(0, first);
  int with_a = 0;
  for (std::size_t row = 0; row < first.rows; ++row) {
    const bool has_a = !std::isnan(first.labels[2 * row]);
    with_a += has_a ? 1 : 0;
    ASSERT_EQ(has_a ? first.labels[2 * row] : 1 - first.labels[2 * row + 1], first.sources[0][row]);
  }
  EXPECT_NEAR(with_a, 500, 100);
}

TEST_F(label_files, refusals_name_the_label) {
  const std::string two = "'label': ['a', 'b'], 'numeric': 'x'";
  const std::string fine = "x,a,b\n1,0,1\n2,1,0\n";
  for (const refusal& each : std::vector<refusal>{
           {fine + "3,1,oops\n", two, "line 4, column 3 (b)", "data.label_values.b"},
           {"x,a,b\n1,0,\n2,1,NA\n", two, "data.label", "no training row has a value for \"b\""},
           {"x,a,b\n1,0,m\n2,1,f\n", two, "data.label_values.b", "which is the positive"},
           {fine, two + ", 'label_values': {'0': 0}", "data.label_values", "its own object"},
           {fine, two + ", 'label_values': {'c': {'0': 0}}", "data.label_values.c", "unknown key"},
           {fine, "'label': ['a', 'A'], 'numeric': 'x'", "data.label", "list it once"},
           {fine, "'label': ['a', 'b'], 'numeric': 'b'", "data.numeric", "is in data.label"},
           {fine, "'label': [], 'numeric': 'x'", "data.label", "the list is empty"},
           {fine + "3,2,1\n", two + ", 'keep_negatives': 0.5", "data.keep_negatives", "first"}}) {
    EXPECT_THAT(error_from([&] { open(each.content, each.keys, left_open); }),
                AllOf(HasSubstr(each.place), HasSubstr(each.cause)));
  }
  const job_data earlier = open(fine, two, left_open);
  const data_request continued{.labels = label_kind::inferred,
                               .kept_preprocessing = earlier.preprocessing->to_run_json()};
  for (const std::string labels : {"['b', 'a']", "'a'"}) {
    EXPECT_THAT(error_from([&] { open(fine, "'numeric': 'x', 'label': " + labels, continued); }),
                HasSubstr("the run that this one continues has \"a\", \"b\""));
  }
  EXPECT_THAT(error_from([&] { labels_streamed(earlier, fine, "'label': 'a'"); }),
              HasSubstr("the model has 2 labels"));
}

}  // namespace
}  // namespace troupe::internal
