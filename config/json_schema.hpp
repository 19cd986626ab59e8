#pragma once

#include <string>
#include <string_view>

#include "config/option.hpp"

namespace troupe::internal {

/// The JSON Schema, of draft 7, of a file whose outermost object `root` declares.
///
/// Each of `forms` is the form of all declarations that are `shared_as` its key, and so of the
/// `deferred_option` of that name. One of those without a form is a `failure`. The members of
/// the JSON object `conditions` join the outermost schema.
std::string json_schema(std::string_view title, const option& root, const option_list& forms,
                        std::string_view conditions = "{}");

}  // namespace troupe::internal
