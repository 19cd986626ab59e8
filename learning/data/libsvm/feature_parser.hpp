#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "learning/data/text/text_format.hpp"

namespace troupe::internal {

inline constexpr std::uint32_t most_fields = 65'536;

/// What a file's features may be.
struct feature_limits {
  /// If given, features are `field:index:value`, with fields below this.
  std::optional<std::uint32_t> fields;
  std::uint64_t least_index = 0;
};

/// Reads lines of `label [qid:N] index:value ... [# comment]`. Refuses anything to keep but
/// `label`, `qid` and `comment`.
std::unique_ptr<row_parser> make_feature_parser(feature_limits limits, const std::string& comment,
                                                reading_purpose purpose);

/// Why an entry's field is refused.
std::string why_no_field(std::uint64_t field, std::uint32_t fields);

}  // namespace troupe::internal
