#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"
#include "learning/base/numbers.hpp"

namespace troupe::internal {

extern const option_group dialect_options;

/// The keys that say how CSV files are written. What they leave open is detected, file by file.
struct csv_dialect {
  /// Keys that are absent stay as they are, unless `--set` has removed them.
  void read(section& options);

  /// The keys that were given, each as `,"key":value`.
  std::string to_json() const;

  decimal_style numbers_with(std::string_view file_separator) const;

  std::optional<bool> header;
  std::vector<std::string> columns;
  std::optional<std::string> separator;
  /// Whether these were said of other files, so that one which plainly differs is not held to them.
  bool header_is_hint = false;
  bool separator_is_hint = false;
  /// Likewise, whether the places of columns are those of other files.
  bool columns_are_hint = false;
  std::optional<char> decimal;
  std::optional<bool> quotes;
};

/// Such as `comma` or `"~"`.
std::string describe_separator(std::string_view separator);

}  // namespace troupe::internal
