#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace troupe::internal {

/// The one of `names` that `given` most likely misspells, if any is close. The first wins a tie.
std::optional<std::string_view> nearest_name(std::string_view given,
                                             std::span<const std::string_view> names);

/// What to tell someone who wrote `given`: `did you mean "units"?`, or else all of `names`.
std::string suggest_name(std::string_view given, std::span<const std::string_view> names);

/// Whether `name` is not empty and holds no control character.
bool is_printable(std::string_view name);

/// `text` made safe for a one-line message: shortened, and with control characters escaped.
std::string excerpt(std::string_view text);

/// `text` with its ASCII letters in lower case, whatever the locale. It is for host names, keywords
/// and the like, in which no other letter is valid.
std::string lower_case(std::string_view text);

/// Such as `1 step` or `2 steps`.
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace troupe::internal
