#pragma once

// What a JSON Schema says of a declaration that contains no other.

#include <nlohmann/json.hpp>

#include "config/option.hpp"

namespace troupe::internal {

/// Keeps keys in the order of their declarations, in which editors offer them.
using schema_json = nlohmann::ordered_json;

/// The values that it allows. Null for a declaration that contains others.
schema_json value_schema(const option& declared);

/// Its default as a job file would give it, or null.
schema_json default_in_schema(const option& declared);

/// Takes `element`, or `list`.
schema_json one_or_list(const schema_json& element, const schema_json& list);

template <class Names>
schema_json list_of_names(const Names& names) {
  schema_json list = schema_json::array();
  for (const std::string_view name : names)
    list.push_back(name);
  return list;
}

}  // namespace troupe::internal
