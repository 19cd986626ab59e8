#include "config/value_schema.hpp"

#include <cmath>

#include "config/nested_option.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// `1` in place of `1.0`, as a user writes it.
template <class Number>
schema_json plain_number(Number value) {
  const auto real = static_cast<double>(value);
  const bool is_whole = std::trunc(real) == real && std::abs(real) <= 0x1p53;
  return is_whole ? schema_json(static_cast<std::int64_t>(value)) : schema_json(value);
}

/// An end that is only the type's own limit goes unsaid.
template <class Number>
schema_json range_schema(bounds<Number> allowed, open_end excluded = open_end::none) {
  schema_json form{{"type", std::is_integral_v<Number> ? "integer" : "number"}};
  const bounds<Number> widest;
  if (allowed.least != widest.least)
    form[excluded == open_end::least ? "exclusiveMinimum" : "minimum"] =
        plain_number(allowed.least);
  if (allowed.most != widest.most)
    form[excluded == open_end::most ? "exclusiveMaximum" : "maximum"] = plain_number(allowed.most);
  return form;
}

schema_json text_schema(const text_form& shown) {
  schema_json form{{"type", "string"}};
  if (!shown.pattern.empty())
    form["pattern"] = shown.pattern;
  if (!shown.examples.empty())
    form["examples"] = list_of_names(shown.examples);
  if (shown.names != nullptr)
    form["examples"] = list_of_names(shown.names());
  return form;
}

/// A `length` of 0 leaves it open.
schema_json array_schema(const schema_json& element, std::size_t length) {
  schema_json list{{"type", "array"}, {"items", element}};
  if (length > 0)
    list.update({{"minItems", length}, {"maxItems", length}});
  return list;
}

schema_json integers_schema(const integers_option& declared) {
  const schema_json element = range_schema(declared.allowed);
  schema_json list = array_schema(element, declared.length);
  list.emplace("minItems", 1);
  return one_or_list(element, list);
}

// These three describe what `parse_duration`, `parse_size` and `resolve_path` accept.

schema_json duration_schema() {
  schema_json form{{"description", "A duration above zero and of at most a year, with its unit."}};
  form.update(text_schema({R"(^(?=.*[1-9])(([0-9]+\.?[0-9]*|\.[0-9]+) *(ns|us|ms|s|m|h|d) *)+$)",
                           {"500ms", "1.5s", "10m", "1h30m", "2d", "250us", "100ns"}}));
  return form;
}

schema_json size_schema() {
  const schema_json text = text_schema(
      {R"(^([0-9]+\.?[0-9]*|\.[0-9]+) *([kKmMgGtTpP]i?)?[bB]?$)", {"64k", "256MB", "1.5 GiB"}});
  return {{"description", "A count of bytes, or text with a binary unit."},
          {"anyOf", schema_json::array({range_schema<std::int64_t>({.least = 1}), text})}};
}

schema_json path_schema() {
  return {{"description",
           "Relative to the file that holds it. ${NAME} is replaced by that environment variable."},
          {"type", "string"},
          {"minLength", 1}};
}

template <class Option>
schema_json fallback_of(const option& declared) {
  const auto& fallback = static_cast<const Option&>(declared).fallback;
  return fallback ? schema_json(*fallback) : schema_json();
}

template <class Values>
schema_json list_unless_empty(const Values& values) {
  schema_json list;
  for (const auto& value : values)
    list.push_back(value);
  return list;
}

}  // namespace

schema_json one_or_list(const schema_json& element, const schema_json& list) {
  return {{"anyOf", schema_json::array({element, list})}};
}

schema_json value_schema(const option& declared) {
  switch (declared.kind) {
    case option_kind::boolean:
      return {{"type", "boolean"}};
    case option_kind::integer:
      return range_schema(static_cast<const integer_option&>(declared).allowed);
    case option_kind::number: {
      const auto& number = static_cast<const number_option&>(declared);
      return range_schema(number.allowed, number.excluded);
    }
    case option_kind::text:
      return text_schema(static_cast<const text_option&>(declared).form);
    case option_kind::choice:
      return {{"enum", list_of_names(static_cast<const choice_option&>(declared).choices)}};
    case option_kind::time:
      return duration_schema();
    case option_kind::size:
      return size_schema();
    case option_kind::path:
      return path_schema();
    case option_kind::integers:
      return integers_schema(static_cast<const integers_option&>(declared));
    case option_kind::numbers: {
      const auto& numbers = static_cast<const numbers_option&>(declared);
      return array_schema(range_schema(numbers.allowed, numbers.excluded), numbers.fallback.size());
    }
    default:
      return {};
  }
}

schema_json default_in_schema(const option& declared) {
  switch (declared.kind) {
    case option_kind::boolean:
      return fallback_of<boolean_option>(declared);
    case option_kind::integer:
      return fallback_of<integer_option>(declared);
    case option_kind::number: {
      const auto& fallback = static_cast<const number_option&>(declared).fallback;
      return fallback ? plain_number(*fallback) : schema_json();
    }
    case option_kind::text:
      return fallback_of<text_option>(declared);
    case option_kind::choice:
      return fallback_of<choice_option>(declared);
    case option_kind::time: {
      const auto& fallback = static_cast<const duration_option&>(declared).fallback;
      return fallback ? schema_json(format_duration(*fallback)) : schema_json();
    }
    case option_kind::integers:
      return fallback_of<integers_option>(declared);
    case option_kind::numbers:
      return list_unless_empty(static_cast<const numbers_option&>(declared).fallback);
    case option_kind::list:
      return list_unless_empty(static_cast<const list_option&>(declared).form.fallback);
    case option_kind::either:
      for (const option* form : static_cast<const either_option&>(declared).forms) {
        if (schema_json found = default_in_schema(*form); !found.is_null())
          return found;
      }
      return {};
    default:
      return {};
  }
}

}  // namespace troupe::internal
