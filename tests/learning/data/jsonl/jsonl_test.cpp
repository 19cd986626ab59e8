#include <fmt/format.h>

#include "learning/data/columns/table_reader.hpp"
#include "tests/support/gzip.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {

table_type jsonl_table_type();

namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string cell_as_text(const typed_column& column, std::size_t row) {
  std::vector<std::string_view> texts;
  for (std::size_t value = column.values_of(row).first; value < column.values_of(row).end();
       ++value)
    texts.push_back(column.is_null(value) ? "_" : column.texts[value]);
  if (column.shape_of(row) == cell_shape::value)
    return std::string(texts.at(0));
  return column.shape_of(row) == cell_shape::list ? fmt::format("[{}]", fmt::join(texts, ","))
                                                  : "nested";
}

/// For each row its line and then its cells, or its problem.
std::vector<std::string> json_rows_of(table_reader& reader) {
  std::vector<std::string> lines;
  for (column_batch rows; reader.next(3, true, rows) == row_status::row;) {
    const std::size_t first = lines.size();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      lines.push_back(std::to_string(rows.lines[row]));
      for (const typed_column& column : rows.columns)
        lines.back() += ' ' + cell_as_text(column, row);
    }
    for (const row_problem& problem : rows.problems)
      lines[first + problem.row] = problem.column + ": " + problem.reason;
  }
  return lines;
}

class jsonl : public testing::Test {
 protected:
  static table_request asking(const std::vector<std::string>& names) {
    table_request request;
    for (const std::string& name : names)
      request.columns.push_back({name, "data.features"});
    return request;
  }

  std::vector<std::string> read(std::string_view text,
                                const std::vector<std::string>& names) const {
    return json_rows_of(*type.open(folder.write("rows", text), asking(names)));
  }

  const table_type type = jsonl_table_type();
  scratch_folder folder;
};

TEST_F(jsonl, keeps_digits_and_takes_null_and_absent_keys_as_missing) {
  EXPECT_THAT(read(R"({"a": 123456789012345678901234, "b": "K\u00f6ln\"", "c": true}
                      {"c": NaN , " B ": null, "A": -1.10e-3 }
                      {}
                      {"unused": [{"x": [NaN]}], "a": -Infinity})",
                   {"a", "b", "c"}),
              ElementsAre("1 123456789012345678901234 Köln\" True", "2 -1.10e-3 _ _", "3 _ _ _",
                          "4 -inf _ _"));
}

TEST_F(jsonl, reads_lists_and_dotted_names) {
  EXPECT_THAT(
      read(R"({"tags": ["a", null, 7], "user": {"Id": 1}, "seen": [{"id": 1}, {}, {"id": 3}, null]}
                      {"tags": [], "user.id": 2, "seen": []}
                      {"tags": [1, [2], 3], "user": {"id": {}}, "seen": [{"id": [1]}]}
                      {"tags": "a|b", "user": 5, "seen": {"id": [1, 2]}})",
           {"tags", "user.id", "seen.id"}),
      ElementsAre("1 [a,_,7] 1 [1,_,3,_]", "2 [] 2 _", "3 nested nested nested", "4 a|b _ [1,2]"));
}

TEST_F(jsonl, a_bad_line_spoils_only_itself) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"a": 1, "b": 2)", "does not end with"},
      {R"({"a": 1, "b": {})", "not valid JSON"},
      {R"({"a": 1}{"a": 2})", "more follows"},
      {R"({"a": 1, "b": [1 2]})", "not valid JSON"},
      {R"({"a": 1, "b": })", "a value is missing"},
      {R"({"a": "1})", "not closed"},
      {R"({'a': 1})", "double quote"},
      {R"({"a": None})", R"(column "a": None is no value)"},
      {R"({"a": 1, "A": 2})", R"(column "a": the row has this key twice)"},
      {R"({"a": "\u0000"})", "u0000"},
      {"{\"a\": \"\xFF\"}", "UTF-8"},
      {"7", "no JSON object"},
      {R"({"b": )" + std::string(100'000, '[') + "}", "limit of 64 levels"},
      {fmt::format(R"({{"a": [{}]}})", fmt::join(std::vector(most_list_values + 1, 0), ",")),
       "limit of 100000 values"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(read("{\"a\": [5]}\n" + line + "\n{\"a\": 6}", {"a"}),
                ElementsAre("1 [5]", HasSubstr(cause), "3 6"));
  }
}

TEST_F(jsonl, is_text_like_any_other) {
  EXPECT_THAT(read(gzipped("\xEF\xBB\xBF{\"a\": 1}\r\n\r\n \t{\"a\": 2} \r\n"), {"a"}),
              ElementsAre("1 1", "3 2"));
}

TEST_F(jsonl, names_the_cause_for_other_json) {
  for (const char* array : {R"([{"a": 1}, {"a": 2}])", "[\n{\"a\": 1},\n{\"a\": 2}\n]"})
    EXPECT_THAT(error_from([&] { read(array, {"a"}); }), HasSubstr("is a JSON array"));
  EXPECT_THAT(error_from([&] { read("{\n  \"a\": 1\n}\n", {"a"}); }), HasSubstr("several lines"));
  EXPECT_THAT(error_from([&] { read(R"({"a":{"0":1,"1":2}})", {"a"}); }), HasSubstr("lines=True"));
}

TEST_F(jsonl, refuses_a_column_that_no_row_of_any_file_has) {
  std::string early;
  for (int row = 0; row < 1000; ++row)
    early += "{\"user\": 1}\n";
  const std::vector files{folder.write("first", early), folder.write("empty", ""),
                          folder.write("last", early + "{\"rare\": null}")};
  type.check_files(files, asking({"user", "rare"}));
  EXPECT_THAT(error_from([&] {
                type.check_files(files, asking({"rare", "usr"}));
              }),
              AllOf(StartsWith(files[0].string()), HasSubstr(R"("usr"; did you mean "user")")));
}

TEST_F(jsonl, orders_columns_although_rows_leave_some_out) {
  EXPECT_THAT(type.column_names(folder.write("rows", R"({"a": 1, "d": 1}
                                                        {"a": 1, "c": 1, "d": 1}
                                                        {"a": 1, "b": 1})"),
                                {}),
              ElementsAre("a", "b", "c", "d"));
}

TEST_F(jsonl, pieces_make_up_the_file) {
  std::string text;
  for (int row = 0; row < 200; ++row)
    text +=
        fmt::format("{{\"a\": \"{}\"}}{}", std::string(row % 17, 'x'), row % 3 ? "\r\n" : "\n\n");
  const auto expected = read(text, {"a"});
  const auto reader = type.open(folder / "rows", asking({"a"}));
  const auto pieces = reader->cut(37);
  ASSERT_GT(pieces.size(), 50U);
  std::vector<std::string> joined;
  for (std::uint64_t line = 1; const file_piece& piece : pieces) {
    reader->seek(piece, line);
    for (const std::string& row : json_rows_of(*reader))
      joined.push_back(row);
    line += reader->report().lines;
  }
  EXPECT_EQ(joined, expected);
}

}  // namespace
}  // namespace troupe::internal
