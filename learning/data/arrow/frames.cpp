#include "learning/data/arrow/frames.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <utility>

#include "config/plain_text.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

using arrow_protocol::column_shape;
using arrow_protocol::frame_parser;
using arrow_protocol::wire_type;

value_type value_type_of(wire_type type) {
  switch (type) {
    case wire_type::integer:
      return value_type::integer;
    case wire_type::unsigned_integer:
      return value_type::unsigned_integer;
    case wire_type::boolean:
      return value_type::boolean;
    case wire_type::date:
      return value_type::date;
    case wire_type::timestamp:
      return value_type::timestamp;
    case wire_type::float32:
      return value_type::float32;
    case wire_type::float64:
      return value_type::float64;
    default:
      return value_type::text;
  }
}

/// Returns whether all are ASCII.
bool take_texts(frame_parser& frame, std::uint32_t count, std::vector<std::string_view>& out) {
  std::vector<std::uint32_t> ends;
  frame.take_all(count, ends);
  arrow_protocol::require(std::ranges::is_sorted(ends), "texts overlap");
  const std::string_view bytes = frame.take_bytes(ends.empty() ? 0 : ends.back());
  out.reserve(count);
  std::uint32_t first = 0;
  for (const std::uint32_t end : ends) {
    out.emplace_back(bytes.data() + first, end - first);
    first = end;
  }
  return is_ascii(bytes);
}

void replace_other_than_text(wire_type type, std::size_t place, decoded_batch& out) {
  typed_column& column = out.columns[place];
  for (std::uint32_t row = 0; row < out.rows; ++row) {
    const range values = column.values_of(row);
    for (std::size_t value = values.first; value < values.end(); ++value) {
      std::string_view& text = column.texts[value];
      if (is_utf8(text))
        continue;
      if (type == wire_type::binary) {
        text = out.spelt.emplace_back("0x" + absl::BytesToHexString({text.data(), text.size()}));
        continue;
      }
      text = {};
      column.nulls.resize(column.texts.size());
      column.nulls[value] = 1;
      out.garbled.push_back({row, place});
    }
  }
}

void take_column(frame_parser& frame, const stored_column& stored, std::size_t place,
                 decoded_batch& out) {
  typed_column& column = out.columns[place];
  column.clear();
  column.type = value_type_of(stored.type);
  const auto count = frame.take<std::uint32_t>();
  const bool has_nulls = frame.take<std::uint8_t>() != 0;
  if (stored.shape == column_shape::list) {
    frame.take_all(out.rows, column.ends);
    column.shapes.assign(out.rows, cell_shape::list);
    arrow_protocol::require(std::ranges::is_sorted(column.ends), "lists overlap");
  }
  arrow_protocol::require(count == (column.ends.empty() ? out.rows : column.ends.back()),
                          "a column has the wrong count of values");
  if (has_nulls)
    frame.take_all(count, column.nulls);

  if (arrow_protocol::is_sent_as_text(stored.type)) {
    if (!take_texts(frame, count, column.texts))
      replace_other_than_text(stored.type, place, out);
  } else if (stored.type == wire_type::float32 || stored.type == wire_type::float64) {
    frame.take_all(count, column.reals);
  } else {
    frame.take_all(count, column.integers);
  }
  const auto is_truth = [](std::int64_t value) { return value == 0 || value == 1; };
  arrow_protocol::require(
      stored.type != wire_type::boolean || std::ranges::all_of(column.integers, is_truth),
      "a boolean is neither true nor false");
}

}  // namespace

std::vector<stored_column> stored_schema::columns_at(std::span<const std::uint32_t> places) const {
  std::vector<stored_column> found;
  found.reserve(places.size());
  for (const std::uint32_t place : places)
    found.push_back(columns.at(place));
  return found;
}

std::string encode_schema(const stored_schema& schema) {
  arrow_protocol::frame_builder frame;
  frame.put_count(schema.columns.size());
  for (const stored_column& column : schema.columns) {
    frame.put_text(column.name);
    frame.put_text(column.type_name);
    frame.put(column.shape);
    frame.put(column.type);
  }
  frame.put_count(schema.groups.size());
  frame.put_all(schema.groups);
  return frame.bytes();
}

stored_schema decode_schema(std::string_view frame) {
  frame_parser parser(frame);
  stored_schema schema;
  for (auto left = parser.take<std::uint32_t>(); left > 0; --left) {
    stored_column column;
    const std::string_view name = parser.take_text();
    column.name = is_utf8(name) ? std::string(name) : plain_text(name);
    column.type_name = plain_text(parser.take_text());
    column.shape = parser.take<column_shape>();
    column.type = parser.take<wire_type>();
    arrow_protocol::require(
        column.shape <= column_shape::meaningless && column.type <= wire_type::float64,
        "a column has an unknown type");
    schema.columns.push_back(std::move(column));
  }
  parser.take_all(parser.take<std::uint32_t>(), schema.groups);
  parser.finish();
  return schema;
}

void decode_batch(std::string_view frame, std::span<const stored_column> columns,
                  decoded_batch& out) {
  frame_parser parser(frame);
  out.rows = parser.take<std::uint32_t>();
  arrow_protocol::require(out.rows > 0 && out.rows <= arrow_protocol::most_batch_rows,
                          "a batch has no rows, or too many");
  out.columns.resize(columns.size());
  out.garbled.clear();
  out.spelt.clear();
  for (std::size_t place = 0; place < columns.size(); ++place)
    take_column(parser, columns[place], place, out);
  parser.finish();
  std::ranges::sort(out.garbled);
}

}  // namespace troupe::internal
