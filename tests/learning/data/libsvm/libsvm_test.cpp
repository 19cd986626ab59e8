#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class libsvm : public text_files {};

const std::string as_libsvm = "'format': 'libsvm'";
const std::string as_libffm = "'format': 'libffm'";

TEST_F(libsvm, gives_the_same_rows_however_they_are_written) {
  const job_data clean = open("1 1:0.5 7:1\n0\n1 3:-2\n", as_libsvm);
  EXPECT_THAT(clean.train->sources(), ElementsAre(source{"features", {}, source_kind::keys}));
  EXPECT_THAT(lines_of(clean.train), ElementsAre("1*1 0:1:0.5 0:7:1", "0*1", "1*1 0:3:-2"));
  for (const char* variant : {"# made today\r\n+1 qid:3 7:1\t1:.5 # a\r\n\r\n0 qid:4 \r\n1.0 3:-2",
                              "1 1:0.5 2:0 7:1\n0 4:NaN\n 1  3:-2e0\n"})
    expect_same(open(variant, as_libsvm), clean);
  for (const char* variant :
       {"1 0:0.5 6:1\n-1\n1 2:-2\n", "4 1:0.5 7:1\n2\n4 3:-2\n", "yes 1:0.5 7:1\nno\nyes 3:-2\n"})
    EXPECT_EQ(lines_of(open(variant, as_libsvm).train), lines_of(clean.train)) << variant;
  EXPECT_THAT(lines_of(open("1 5:2 18446744073709551615:1 5:1\n", as_libsvm).train),
              ElementsAre("1*1 0:5:1 0:5:2 0:18446744073709551615:1"));
  EXPECT_THAT(lines_of(open("1 5:1\n", as_libsvm + ", 'zero_based': true").train),
              ElementsAre("1*1 0:6:1"));
  EXPECT_THAT(
      stream(clean, "3:1 2:1\nodd qid:9 1:1 # id 7\n", {.keep = {"label", "qid", "comment"}}),
      ElementsAre("0*1 0:2:1 0:3:1|||", "0*1 0:1:1|odd|9|id 7"));
  EXPECT_THAT(stream(clean, "0:1\n", {.settings = keys_of("'zero_based': true")}),
              ElementsAre("0*1 0:1:1"));
}

TEST_F(libsvm, libffm_groups_keys_into_fields) {
  const job_data data = open("1 2:5:1 0:9:0.5 0:0:1\n0 1:3:1\n", as_libffm);
  EXPECT_THAT(data.train->sources(), ElementsAre(source{"features", {3}, source_kind::keys}));
  EXPECT_THAT(lines_of(data.train), ElementsAre("1*1 0:1:1 0:10:0.5 2:6:1", "0*1 1:4:1"));
  batch rows;
  rows.clear(1);
  data.preprocessing->append({.features = std::vector<key_entry>{{5, 1, 2}, {9, 0.5, 0}}}, rows);
  EXPECT_THAT(lines_of(rows), ElementsAre("0*1 0:10:0.5 2:6:1"));
  const std::vector<key_entry> beyond{{5, 1, 3}};
  EXPECT_THAT(error_from([&] { data.preprocessing->append({.features = beyond}, rows); }),
              HasSubstr("field 3"));
}

TEST_F(libsvm, refuses_bad_features_with_place_and_cause) {
  folder.write("fields", "1 0:1:1\n1 1:1:1 2:1:1\n");
  folder.write("zero", "1 0:1\n");
  for (const auto& [content, keys, place, cause] : std::vector<refusal>{
           {"1 1:1\n\n0 2:1 3:x\n", as_libsvm, "train, line 3, column 7", "not a finite number"},
           {"1 1:1e40\n", as_libsvm, "line 1, column 3", "too large"},
           {"1 -1:1\n", as_libsvm, "line 1, column 3", "index:value"},
           {"1 1:1 2\n", as_libsvm, "line 1, column 7", "index:value"},
           {"1 1:\n", as_libsvm, "line 1, column 3", "index:value"},
           {"1 18446744073709551616:1\n", as_libsvm, "line 1, column 3", "2^64"},
           {"1 qid:a 1:1\n", as_libsvm, "line 1, column 3", "qid"},
           {"1:1\n", as_libsvm, "line 1, column 1", "label is missing"},
           {"python 1:1\n2 1:1\n3 1:1\n", as_libsvm, "line 1, column 1", "unknown label"},
           {"1,2,a\n", as_libsvm, "line 1, column 1", "data.format"},
           {"1\n0\n", as_libsvm, "data.train", "no row has a feature"},
           {"1 0:1:1\n", as_libsvm, "line 1, column 3", "libffm"},
           {"1 1:1\n", as_libffm, "line 1, column 3", "libsvm"},
           {"1 65536:1:1\n", as_libffm, "line 1, column 3", "limit"},
           {"1 1:1:1\n", as_libffm + ", 'test': 'fields'", "fields, line 2, column 9",
            "fields 0 to 1"},
           {"1 1:1\n", as_libsvm + ", 'test': 'zero'", "zero, line 1, column 3", "data.zero_based"},
           {"1 1:1\n", as_libsvm + ", 'test': 'no*'", "data.test", "no file matches"},
           {"1 1:1\n", as_libsvm + ", 'header': true", "data.header", "unknown key"},
       }) {
    EXPECT_THAT(error_from([&, &lines = content, &job = keys] { open(lines, job); }),
                AllOf(HasSubstr(place), HasSubstr(cause)))
        << content;
  }
}

TEST_F(libsvm, a_libsvm_label_may_have_a_weight) {
  const job_data data = open("1:2 3:1\n0:0.5 4:1\n1 3:1\n0:0 4:1\n", as_libsvm);
  EXPECT_THAT(lines_of(data.train), ElementsAre("1*2 0:3:1", "0*0.5 0:4:1", "1*1 0:3:1", "0*0"));
  EXPECT_EQ(data.train->weight(std::vector<row_location>{{0, 0}, {0, 1}}), 2.5);
  EXPECT_THAT(lines_of(open("1:2 0:3:1\n", "'format': 'libffm'").train), ElementsAre("1*2 0:3:1"));

  const job_data plain = open("1 1:1 3:1\n0 4:1\n", as_libsvm);
  EXPECT_THAT(stream(plain, "1:2 1:1\n0:5 4:1\n"), ElementsAre("0*1 0:1:1", "0*1 0:4:1"));
  EXPECT_THAT(stream(plain, "1:2 3:1\n1:5 4:1\n"), Contains("0*1 0:1:2 0:3:1"));
  EXPECT_THAT(stream(plain, "1:2 3:1\n3:5 4:1\n"), Contains("0*1 0:1:2 0:3:1"));
  EXPECT_THAT(stream(open("2.5 1:1\n", as_libsvm, {label_kind::number}), "45:1 7:1\n3:0.5 1:1\n"),
              ElementsAre("0*1 0:7:1 0:45:1", "0*1 0:1:1 0:3:0.5"));
  EXPECT_THAT(error_from([&] { open("1 3:1\n0 4:1\n1:1 5:1\n", as_libsvm); }),
              HasSubstr("label is missing"));
  const std::string either = "1:2 3:1\n0:5 4:1\n";
  EXPECT_THAT(error_from([&] { stream(plain, either); }), HasSubstr("data.label_weights"));
  EXPECT_THAT(stream(plain, either, {.settings = keys_of("'label_weights': true")}),
              ElementsAre("0*1 0:3:1", "0*1 0:4:1"));
}

TEST_F(libsvm, sets_that_count_differently_are_refused_until_each_is_named) {
  const auto rows_from = [](int base, int first = 0) {
    std::string rows;
    for (int row = 0; row < 400; ++row)
      rows += row % 10 < first ? "" : fmt::format("{} {}:1\n", row % 2, row % 10 + base);
    return rows;
  };
  folder.write("one", rows_from(1));
  folder.write("some", rows_from(0, 1));
  const std::string keys = as_libsvm + ", 'test': 'one'";
  EXPECT_THAT(error_from([&] { open(rows_from(0), keys); }),
              AllOf(StartsWith("data.test"), HasSubstr(R"({"train": true, "test": false})")));
  const job_data data = open(rows_from(0), keys + ", 'zero_based': {'train': true, 'test': false}");
  EXPECT_EQ(lines_of(data.test), lines_of(data.train));
  EXPECT_THAT(error_from([&] { stream(data, rows_from(1)); }), HasSubstr("data.zero_based=false"));
  EXPECT_EQ(stream(data, replace_all("xxxx", "x", "1 10:1\n0 4:1\n1 5:1\n")).size(), 12);
  EXPECT_EQ(open(rows_from(0), as_libsvm + ", 'test': 'some'").test->rows(), 360);

  folder.write("zero", rows_from(0));
  for (const char* files : {"['zero', 'one']", "['one', 'zero']"}) {
    EXPECT_THAT(error_from([&] { open_data(keys_of(as_libsvm + ", 'train': " + files)); }),
                HasSubstr("same numbering"));
  }
  EXPECT_THAT(
      error_from([&] { open(rows_from(1), as_libsvm + ", 'test': 'zero', 'max_bad_rows': 99"); }),
      HasSubstr("data.zero_based"));
}

TEST_F(libsvm, a_shift_is_found_among_many_dense_features) {
  const auto row_from = [](int base) {
    std::string row = "1";
    for (int index = base; index < base + 136; ++index)
      row += fmt::format(" {}:0.5", index);
    return row + "\n";
  };
  const job_data data = open(row_from(0), as_libsvm);
  EXPECT_EQ(stream(data, row_from(0)).size(), 1);
  EXPECT_THAT(error_from([&] { stream(data, row_from(1)); }), HasSubstr("data.zero_based"));
}

}  // namespace
}  // namespace troupe::internal
