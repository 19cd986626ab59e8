#pragma once

// A file that counts its features from 1 may look just like one that counts from 0 and lacks the
// first. What tells them apart is how often each index occurs.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/section.hpp"
#include "learning/data/text/row_parser.hpp"

namespace troupe::internal {

/// How often each of the first indices occurs.
struct index_counts {
  /// Reads what `to_json` wrote, if it is there.
  static index_counts from_saved(section& saved);

  /// As a member of an object, after a comma.
  std::string to_json() const;

  void add(std::span<const key_entry> features);
  bool is_empty() const { return total == 0; }

  std::array<std::uint64_t, 128> counts{};
  std::uint64_t total = 0;
};

/// Finds a file whose indices fit those of `training` far better one place off. `zero_based` is of
/// the training files, if it is known yet, and `set` as in `reading_purpose`.
std::unique_ptr<file_audit> make_base_audit(const index_counts& training,
                                            std::optional<bool> zero_based, std::string_view set);

}  // namespace troupe::internal
