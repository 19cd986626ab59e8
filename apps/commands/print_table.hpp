#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "config/plain_text.hpp"

namespace troupe::internal {

using text_table = std::vector<std::vector<std::string>>;

/// Prints rows of equal length in aligned columns, and then an empty line.
inline void print_table(std::string_view title, const text_table& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  fmt::print("{}\n", plain_text(title));
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      fmt::print("  {:{}}", plain_text(row[column]), column + 1 < row.size() ? widths[column] : 1);
    fmt::print("\n");
  }
  fmt::print("\n");
}

}  // namespace troupe::internal
