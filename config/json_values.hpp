#pragma once

// Checked conversions of JSON values. Every error is `bad_input` and begins with `path`.

#include <cstdint>
#include <string>
#include <string_view>

#include "config/json_text.hpp"
#include "config/section.hpp"

namespace troupe::internal {

/// `<path>: expected <expected>, found <value>`.
error mismatch(const json& value, std::string_view path, std::string_view expected);

bool as_boolean(const json& value, std::string_view path);
std::string as_text(const json& value, std::string_view path);

/// Also takes a whole number in another spelling, such as `64.0` or `1e6`.
std::int64_t as_integer(const json& value, std::string_view path, bounds<std::int64_t> allowed);

double as_number(const json& value, std::string_view path, bounds<double> allowed);

/// Refuses zero.
duration as_duration(const json& value, std::string_view path);

}  // namespace troupe::internal
