#include "learning/data/arrow/imported_type.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>
#include <utility>

#include "config/plain_text.hpp"
#include "learning/base/unicode.hpp"

namespace troupe::internal {
namespace {

using arrow_protocol::column_shape;
using arrow_protocol::require;
using arrow_protocol::wire_type;

/// What a format string that begins so stands for.
struct format_meaning {
  std::string_view start;
  std::string_view name;
  array_layout layout = array_layout::unread;
  std::int64_t width = 0;
  std::optional<wire_type> sent_as;
  std::int64_t scale = 0;
};

constexpr auto format_meanings = std::to_array<format_meaning>({
    {"n", "null", array_layout::null, 0, wire_type::null},
    {"b", "bool", array_layout::boolean, 0, wire_type::boolean},
    {"c", "int8", array_layout::signed_integer, 1, wire_type::integer},
    {"s", "int16", array_layout::signed_integer, 2, wire_type::integer},
    {"i", "int32", array_layout::signed_integer, 4, wire_type::integer},
    {"l", "int64", array_layout::signed_integer, 8, wire_type::integer},
    {"C", "uint8", array_layout::unsigned_integer, 1, wire_type::integer},
    {"S", "uint16", array_layout::unsigned_integer, 2, wire_type::integer},
    {"I", "uint32", array_layout::unsigned_integer, 4, wire_type::integer},
    {"L", "uint64", array_layout::unsigned_integer, 8, wire_type::unsigned_integer},
    {"e", "halffloat", array_layout::real, 2, wire_type::float32},
    {"f", "float", array_layout::real, 4, wire_type::float32},
    {"g", "double", array_layout::real, 8, wire_type::float64},
    {"d:", "decimal", array_layout::decimal, 16, wire_type::text},
    {"u", "string", array_layout::bytes, 4, wire_type::text},
    {"U", "large_string", array_layout::bytes, 8, wire_type::text},
    {"vu", "string_view", array_layout::byte_views, 16, wire_type::text},
    {"z", "binary", array_layout::bytes, 4, wire_type::binary},
    {"Z", "large_binary", array_layout::bytes, 8, wire_type::binary},
    {"vz", "binary_view", array_layout::byte_views, 16, wire_type::binary},
    {"w:", "fixed_size_binary", array_layout::fixed_bytes, 0, wire_type::binary},
    {"tdD", "date32", array_layout::time, 4, wire_type::date, 1},
    {"tdm", "date64", array_layout::time, 8, wire_type::date, -86'400'000},
    {"tss:", "timestamp[s]", array_layout::time, 8, wire_type::timestamp, 1'000'000},
    {"tsm:", "timestamp[ms]", array_layout::time, 8, wire_type::timestamp, 1000},
    {"tsu:", "timestamp[us]", array_layout::time, 8, wire_type::timestamp, 1},
    {"tsn:", "timestamp[ns]", array_layout::time, 8, wire_type::timestamp, -1000},
    {"+s", "struct", array_layout::structure},
    {"+l", "list", array_layout::list, 4},
    {"+L", "large_list", array_layout::list, 8},
    {"+vl", "list_view", array_layout::list_view, 4},
    {"+vL", "large_list_view", array_layout::list_view, 8},
    {"+w:", "fixed_size_list", array_layout::fixed_list},
    {"tt", "time"},
    {"tD", "duration"},
    {"ti", "interval"},
    {"+m", "map"},
    {"+u", "union"},
    {"+r", "run_end_encoded"},
});

/// The numbers after the colon of a format such as `d:10,2`.
std::vector<std::int32_t> format_numbers(std::string_view format) {
  std::vector<std::int32_t> numbers;
  const std::string list(format.substr(format.find(':') + 1));
  for (const absl::string_view part : absl::StrSplit(list, ','))
    require(absl::SimpleAtoi(part, &numbers.emplace_back()), "a type's format is wrong");
  return numbers;
}

void read_format(std::string_view format, imported_type& type) {
  const auto* const found = std::ranges::find_if(
      format_meanings, [&](const format_meaning& each) { return format.starts_with(each.start); });
  if (found == format_meanings.end()) {
    type.name = plain_text(format);
    return;
  }
  type.name = found->name;
  type.layout = found->layout;
  type.width = found->width;
  type.sent_as = found->sent_as;
  type.scale = found->scale;
  if (type.layout == array_layout::decimal) {
    const std::vector<std::int32_t> numbers = format_numbers(format);
    const std::int32_t bits = numbers.size() > 2 ? numbers[2] : 128;
    require(numbers.size() >= 2 && (bits == 32 || bits == 64 || bits == 128 || bits == 256),
            "a decimal's format is wrong");
    type.scale = numbers[1];
    type.width = bits / 8;
  } else if (type.layout == array_layout::fixed_bytes || type.layout == array_layout::fixed_list) {
    type.width = format_numbers(format).front();
    require(type.width >= 0, "a type's size is negative");
  }
}

/// Metadata is a count of pairs, and then each key and value after its length.
std::string_view extension_name(const char* metadata) {
  const auto take_count = [&metadata] {
    std::int32_t count = 0;
    std::memcpy(&count, std::exchange(metadata, metadata + sizeof count), sizeof count);
    require(count >= 0, "a field's metadata is wrong");
    return static_cast<std::size_t>(count);
  };
  const auto take_text = [&] {
    const std::size_t size = take_count();
    return std::string_view(std::exchange(metadata, metadata + size), size);
  };
  for (std::size_t left = metadata == nullptr ? 0 : take_count(); left > 0; --left) {
    const std::string_view key = take_text();
    const std::string_view value = take_text();
    if (key == "ARROW:extension:name")
      return value;
  }
  return {};
}

imported_type import_nested(const ArrowSchema* schema, std::size_t depth) {
  require(schema != nullptr && schema->format != nullptr, "a field has no type");
  const std::string_view name = schema->name == nullptr ? "" : schema->name;
  imported_type type{.field_name = is_utf8(name) ? std::string(name) : plain_text(name)};
  if (depth > arrow_protocol::most_nesting) {
    type.name = "nested too deeply";
    return type;
  }
  read_format(schema->format, type);
  type.is_uuid =
      type.layout == array_layout::fixed_bytes && extension_name(schema->metadata) == "arrow.uuid";
  if (schema->dictionary != nullptr) {
    type.has_signed_indices = type.layout == array_layout::signed_integer;
    require(type.has_signed_indices || type.layout == array_layout::unsigned_integer,
            "a dictionary's indices are no integers");
    type.name = "dictionary";
    type.layout = array_layout::dictionary;
    type.sent_as.reset();
    type.children.push_back(import_nested(schema->dictionary, depth + 1));
  } else if (type.layout >= array_layout::structure) {
    require(type.is_list() ? schema->n_children == 1 : schema->n_children >= 0,
            "a type has the wrong count of children");
    require(schema->n_children == 0 || schema->children != nullptr, "a type lacks its children");
    for (std::int64_t child = 0; child < schema->n_children; ++child)
      type.children.push_back(import_nested(schema->children[child], depth + 1));
  }
  if (type.layout > array_layout::structure)
    type.name += "<" + type.children.front().name + ">";
  return type;
}

/// `outer` is the column of `fields`, which lies within `lists` lists.
void add_fields(const imported_type& fields, const imported_column& outer, int lists,
                std::vector<imported_column>& out) {
  for (std::size_t place = 0; place < fields.children.size(); ++place) {
    const imported_type* values = &fields.children[place];
    imported_column added{{outer.stored.name + (outer.path.empty() ? "" : ".") + values->field_name,
                           values->name, column_shape::meaningless},
                          outer.path};
    added.path.push_back(place);
    for (int level = 0; level < lists; ++level)
      added.stored.type_name = "list<" + added.stored.type_name + ">";
    int depth = lists;
    for (; values->layout > array_layout::structure; values = &values->children.front())
      depth += values->is_list() ? 1 : 0;
    if (values->sent_as && depth <= 1) {
      added.stored.type = *values->sent_as;
      added.stored.shape = depth == 0 ? column_shape::value : column_shape::list;
    }
    out.push_back(added);
    add_fields(*values, added, depth, out);
  }
}

}  // namespace

imported_type import_type(const ArrowSchema& schema) {
  return import_nested(&schema, 0);
}

std::vector<imported_column> columns_of(const imported_type& table) {
  std::vector<imported_column> columns;
  add_fields(table, {}, 0, columns);
  return columns;
}

}  // namespace troupe::internal
