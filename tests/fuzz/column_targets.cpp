// What turns JSON Lines, and the frames of troupe-arrow-reader, into typed columns.

#include <algorithm>

#include "learning/base/unicode.hpp"
#include "learning/data/arrow/frames.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/hive_parts.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/arrow_frames.hpp"

namespace troupe::internal {

table_type jsonl_table_type();

namespace fuzz {
namespace {

/// What features take on trust.
void expect_whole_column(const typed_column& column, std::size_t rows) {
  const std::size_t values = column.texts.size() + column.integers.size() + column.reals.size();
  expect(column.nulls.empty() || column.nulls.size() == values, "each value is null or not");
  expect(std::ranges::all_of(column.texts, is_utf8), "texts are UTF-8");
  expect(column.shapes.size() == column.ends.size() &&
             (column.ends.empty() || column.ends.size() == rows) &&
             std::ranges::is_sorted(column.ends) && column.values_of(rows - 1).end() == values,
         "each row has a run of the values");
  for (std::size_t row = 0; row < rows; ++row) {
    const cell_shape shape = column.shape_of(row);
    expect(shape == cell_shape::list ||
               column.values_of(row).count == (shape == cell_shape::value ? 1U : 0U),
           "a cell has as many values as its shape says");
  }
}

void run_json_lines(std::string_view input) {
  const std::vector files{scratch_file("rows", input)};
  const table_request request{.columns = {{"a"}, {"b"}, {"b.c"}, {"d.e.f"}}};
  const table_type type = jsonl_table_type();
  const auto reader = type.open(files[0], request);
  for (column_batch rows; reader->next(5, true, rows) == row_status::row;) {
    for (const typed_column& column : rows.columns)
      expect_whole_column(column, rows.size());
  }
  type.check_files(files, request);
}

std::vector<std::string> json_lines_seeds() {
  return {R"({"a": -1.5e3, "b": [{"c": "\u00e9\n"}, {}, null], "d": {"e": {"f": [true, NaN]}}})"
          "\r\n"
          R"({"A": [[1], 2], "b.c": null, "d": [{"e.f": "x"}], "g": {"h": ["i", false]}})"};
}

/// The first byte is the length of the schema's frame, which a batch's follows.
void run_arrow_frames(std::string_view input) {
  if (input.empty())
    return;
  const std::string_view schema = input.substr(1, static_cast<unsigned char>(input[0]));
  decoded_batch rows;
  try {
    decode_batch(input.substr(1 + schema.size()), decode_schema(schema).columns, rows);
  } catch (const arrow_protocol::malformed_frame& thrown) {
    throw failure("{}", thrown.what());
  }
  for (const typed_column& column : rows.columns)
    expect_whole_column(column, rows.rows);
}

std::vector<std::string> arrow_frame_seeds() {
  const std::string schema = sample_schema_frame();
  return {static_cast<char>(schema.size()) + schema + sample_batch_frame()};
}

void run_hive_path(std::string_view input) {
  for (const auto& [name, value] : hive_parts(input))
    expect(is_utf8(name) && is_utf8(value), "names and values are UTF-8");
}

}  // namespace

std::vector<target> column_targets() {
  return {
      {"jsonl", run_json_lines, json_lines_seeds},
      {"arrow_frames", run_arrow_frames, arrow_frame_seeds},
      {"hive_path", run_hive_path, [] { return std::vector<std::string>{"/a=K%C3%B6ln/b=1/f"}; }}};
}

}  // namespace fuzz
}  // namespace troupe::internal
