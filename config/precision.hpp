#pragma once

#include <array>
#include <string_view>

namespace troupe::internal {

/// What numbers are rounded to before they are multiplied or sent. Parameters are always float32.
enum class precision { float32, bfloat16 };

inline constexpr std::array<std::string_view, 2> precision_names{"float32", "bfloat16"};

inline std::string_view to_string(precision value) {
  return precision_names.at(static_cast<std::size_t>(value));
}

}  // namespace troupe::internal
