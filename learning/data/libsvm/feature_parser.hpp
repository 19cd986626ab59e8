#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "learning/data/text/row_format.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

inline constexpr std::uint32_t most_fields = 65'536;

/// How a file's lines are written, and what their features may be.
struct feature_dialect {
  /// If given, features are `field:index:value`, with fields below this.
  std::optional<std::uint32_t> fields;
  /// Whether index 0 is refused, since the file is only presumed to count from 1.
  bool doubts_zero = false;
  /// Added to each index, modulo 2^64, to give the numbering of the training files.
  std::uint64_t shift = 0;
  /// Whether a first word such as `1:0.5` is a label and its weight, and not a feature.
  bool has_label_weights = false;
  std::string comment;
  reading_rules rules = reading_rules::canonical;
};

/// Takes the next word off the front of `rest`. It is empty at the end.
std::string_view take_word(std::string_view& rest);

/// Reads lines of `label[:weight] [qid:N] index:value ... [# comment]`. Refuses anything to keep
/// but `label`, `qid` and `comment`.
std::unique_ptr<row_reader> make_feature_reader(text_file file, feature_dialect dialect,
                                                const cell_rules& cells, const label_map& labels,
                                                const reading_purpose& purpose);

/// Why an entry's field is refused.
std::string why_no_field(std::uint64_t field, std::uint32_t fields);

}  // namespace troupe::internal
