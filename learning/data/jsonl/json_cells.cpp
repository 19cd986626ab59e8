#include "learning/data/jsonl/json_cells.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <map>
#include <new>
#include <utility>

#include "config/names.hpp"
#include "learning/base/numbers.hpp"
#include "learning/base/unicode.hpp"
#include "learning/data/columns/column_names.hpp"
#include "learning/data/columns/table_reader.hpp"
#include "learning/data/jsonl/cell_collector.hpp"

namespace troupe::internal {
namespace {

namespace on_demand = simdjson::ondemand;

/// Objects that are keyed by ids would otherwise fill the memory.
constexpr std::size_t most_remembered_paths = 100'000;
constexpr std::size_t longest_remembered_path = 256;

json_problem malformed_json(std::string_view cause) {
  return {.reason = fmt::format("is not valid JSON ({}); correct it", cause)};
}

template <class Value>
Value value_of(simdjson::simdjson_result<Value>&& result) {
  Value value;
  switch (std::move(result).get(value)) {
    case simdjson::SUCCESS:
      return value;
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::UNCLOSED_STRING:
      throw malformed_json("a string is not closed");
    case simdjson::UNESCAPED_CHARS:
      throw malformed_json("a string holds a tab or another control character");
    case simdjson::STRING_ERROR:
      throw malformed_json("a string has a wrong escape");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      throw malformed_json("it does not end with the } that closes its object");
    default:
      throw malformed_json("a comma, colon, bracket or double quote is missing or out of place");
  }
}

/// The text of a value that is no string, or none for null. Python writes NaN and Infinity too.
std::optional<std::string_view> text_of_token(std::string_view token, std::size_t column) {
  token = token.substr(0, token.find_last_not_of(" \t") + 1);
  const char first = token[token.starts_with('-') && token.size() > 1 ? 1 : 0];
  if (absl::ascii_isdigit(first) &&
      parse_number(token, decimal_style::point).status != number_status::malformed)
    return token;
  if (token == "null" || token == "NaN")
    return std::nullopt;
  // As a typed boolean is spelt, since a class keeps its spelling.
  if (token == "true" || token == "false")
    return token == "true" ? "True" : "False";
  if (token == "Infinity" || token == "-Infinity")
    return token == "Infinity" ? "inf" : "-inf";
  throw json_problem{column,
                     fmt::format("{} is no value of JSON; correct it, or put it in double quotes",
                                 excerpt(token))};
}

}  // namespace

/// Problems are thrown as `json_problem`, and end in `add`.
class json_cells::parser {
 public:
  explicit parser(std::span<const std::string> wanted) : cells(wanted.size()), seen(wanted.size()) {
    for (std::size_t column = 0; column < wanted.size(); ++column) {
      const std::string name = fold_name(wanted[column]);
      uses_[name].column = column;
      for (std::size_t dot = name.find('.'); dot != std::string::npos;
           dot = name.find('.', dot + 1))
        uses_[name.substr(0, dot)].inner.push_back(column);
    }
  }

  void parse(std::string_view line) {
    keys.clear();
    path_.clear();
    if (!trim(line).starts_with('{'))
      throw json_problem{.reason = "is no JSON object; each line must hold one, in { and }"};
    padded_.assign(line).append(simdjson::SIMDJSON_PADDING, '\0');
    auto document = value_of(json_.iterate(padded_.data(), line.size(), padded_.size()));
    read_object(value_of(document.get_object()), true, {});
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      throw malformed_json("more follows its object");
  }

  std::vector<cell_collector> cells;
  std::vector<std::uint8_t> seen;
  std::vector<std::string> keys;
  bool keeps_keys = false;
  bool keeps_fields = false;

 private:
  /// What is wanted of the value at a path: itself, and columns within it.
  struct path_use {
    std::optional<std::size_t> column;
    std::vector<std::size_t> inner;
  };

  /// Where a value lies.
  struct position {
    int depth = 1;
    int lists = 0;
    /// Its place in the outermost list.
    std::size_t element = 0;
  };

  const path_use& use_of_path() {
    if (const auto known = remembered_.find(path_); known != remembered_.end())
      return *known->second;
    const auto found = uses_.find(fold_name(path_));
    const path_use& use = found == uses_.end() ? unused_ : found->second;
    if (remembered_.size() < most_remembered_paths && path_.size() <= longest_remembered_path)
      remembered_.emplace(path_, &use);
    return use;
  }

  void read_object(on_demand::object object, bool is_named, position where) {
    const std::size_t outer = path_.size();
    for (auto each : object) {
      on_demand::field field = value_of(std::move(each));
      if (is_named) {
        path_.append(where.depth == 1 ? "" : ".").append(value_of(field.unescaped_key()));
        if (keeps_fields || (keeps_keys && where.depth == 1))
          keys.push_back(path_);
      }
      read_value(field.value(), is_named ? use_of_path() : unused_, where);
      path_.resize(outer);
    }
  }

  void read_list(on_demand::array list, const path_use& use, position where) {
    if (use.column)
      open_cell(*use.column, where.lists == 0 ? cell_shape::list : cell_shape::nested, where);
    const bool is_outermost = where.lists++ == 0;
    for (auto each = value_of(list.begin()), end = value_of(list.end()); each != end; ++each) {
      read_value(value_of(*each), use, where);
      where.element += is_outermost ? 1 : 0;
    }
    // Objects that lack a field keep their place in its list.
    for (const std::size_t column : use.inner) {
      if (is_outermost && cells[column].shape == cell_shape::list)
        cells[column].pad_to(std::min(where.element, most_list_values));
    }
  }

  void read_value(on_demand::value value, const path_use& use, position where) {
    const std::string_view token = value.raw_json_token();
    const char first = token.empty() ? '\0' : token.front();
    if (first == '{' || first == '[') {
      if (++where.depth > most_json_nesting) {
        throw json_problem{.reason = fmt::format("is nested deeper than the limit of {} levels",
                                                 most_json_nesting)};
      }
      if (first == '[')
        return read_list(value_of(value.get_array()), use, where);
      if (use.column)
        open_cell(*use.column, cell_shape::nested, where);
      return read_object(value_of(value.get_object()), keeps_fields || !use.inner.empty(), where);
    }
    if (first == '\0' || first == ',' || first == ':' || first == '}' || first == ']')
      throw malformed_json("a value is missing");
    if (first == '"' && use.column)
      add_value(*use.column, value_of(value.get_string()), where);
    else if (first == '"')
      value_of(value.get_raw_json_string());
    else if (use.column)
      add_value(*use.column, text_of_token(token, *use.column), where);
  }

  void open_cell(std::size_t column, cell_shape shape, position where) {
    cell_collector& cell = cells[column];
    seen[column] = 1;
    if (cell.shape == cell_shape::nested && where.lists > 0)
      return;
    if (where.lists == 0 ? cell.shape.has_value()
                         : cell.shape == cell_shape::value || cell.size() > where.element)
      throw json_problem{column, "the row has this key twice; remove or rename one"};
    cell.shape = shape;
  }

  void add_value(std::size_t column, std::optional<std::string_view> text, position where) {
    if (where.lists > 1)
      return open_cell(column, cell_shape::nested, where);
    if (text && text->find('\0') != std::string_view::npos)
      throw json_problem{column, "holds the character \\u0000; remove it"};
    if (where.element >= most_list_values) {
      throw json_problem{
          column, fmt::format("the list is longer than the limit of {} values", most_list_values)};
    }
    open_cell(column, where.lists == 0 ? cell_shape::value : cell_shape::list, where);
    cells[column].pad_to(where.element);
    cells[column].add(text);
  }

  /// By folded name, for each wanted column and each object on the way to one.
  std::map<std::string, path_use> uses_;
  path_use unused_;
  /// By the path as the file spells it.
  absl::flat_hash_map<std::string, const path_use*> remembered_;
  std::string path_;
  std::string padded_;
  on_demand::parser json_;
};

json_cells::json_cells(std::span<const std::string> wanted)
    : parser_(std::make_unique<parser>(wanted)) {}

json_cells::~json_cells() = default;

std::optional<json_problem> json_cells::add(std::string_view line) {
  std::optional<json_problem> problem;
  try {
    parser_->parse(line);
  } catch (json_problem& thrown) {
    problem = std::move(thrown);
  }
  for (cell_collector& cell : parser_->cells) {
    if (problem)
      cell.shape.reset();
    cell.close_cell();
  }
  return problem;
}

void json_cells::take(std::span<typed_column> out) {
  for (std::size_t column = 0; column < out.size(); ++column)
    parser_->cells[column].take(out[column]);
}

bool json_cells::has_seen(std::size_t wanted) const {
  return parser_->seen[wanted] != 0;
}

const std::vector<std::string>& json_cells::keys() const {
  return parser_->keys;
}

void json_cells::keep_keys(bool with_fields) {
  parser_->keeps_fields = with_fields;
  parser_->keeps_keys = true;
}

}  // namespace troupe::internal
