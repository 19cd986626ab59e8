#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/reading_rules.hpp"

namespace troupe::internal {

/// A column's name as it is compared and hashed: trimmed, with line ends as LF, case-folded and
/// composed. The `verbatim` rules compose nothing, and fold only the letters of Latin-1, Latin
/// Extended-A, and basic Greek and Cyrillic.
std::string fold_name(std::string_view name, reading_rules rules = reading_rules::canonical);

/// Finds columns by name, whatever their case and padding.
class name_index {
 public:
  explicit name_index(std::span<const std::string> names);

  /// The first place of `name`.
  std::optional<std::size_t> find(std::string_view name) const;
  bool is_repeated(std::string_view name) const;

 private:
  struct entry {
    std::size_t place = 0;
    bool repeated = false;
  };

  std::map<std::string, entry> entries_;
};

/// `ignored columns: a, b`, with only the first ones if they are many.
std::string describe_ignored(std::vector<std::string> names);

/// That note, if any of `names` is not among those `used` and holds no field that is.
std::vector<std::string> note_ignored_columns(std::span<const std::string> names,
                                              std::span<const std::string> used);

/// `no column "x"; did you mean "y"?`.
std::string no_such_column(std::string_view name, std::span<const std::string> names);

}  // namespace troupe::internal
