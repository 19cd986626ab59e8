#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/section.hpp"
#include "learning/data/text/numbers.hpp"

namespace troupe::internal {

/// The keys that say how CSV files are written. What they leave open is detected, file by file.
struct csv_dialect {
  /// Keys that are absent stay as they are.
  void read(section& options);

  /// The keys that were given, each as `,"key":value`.
  std::string to_json() const;

  decimal_style numbers_with(char file_separator) const;

  /// As `parse_number`, with `missing` too.
  parsed_number number(std::string_view text, decimal_style style) const {
    const parsed_number parsed = parse_number(text, style);
    return !missing.empty() && means_missing(text) ? parsed_number{0, number_status::missing}
                                                   : parsed;
  }

  bool means_missing(std::string_view text) const;

  std::optional<bool> header;
  std::vector<std::string> columns;
  std::optional<char> separator;
  /// Whether these were said of other files, so that one which plainly differs is not held to them.
  bool header_is_hint = false;
  bool separator_is_hint = false;
  std::optional<char> decimal;
  std::optional<bool> quotes;
  std::vector<std::string> missing;
};

/// Such as `comma` or `"~"`.
std::string describe_separator(char separator);

}  // namespace troupe::internal
