#pragma once

// A file that counts its features from 1 may look just like one that counts from 0 and lacks the
// first. What tells them apart is which indices occur.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/nested_option.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

extern const either_option zero_based_option;

/// `data.zero_based`: what the user says of each set's numbering.
class given_bases {
 public:
  /// The key speaks of all sets at once, or of each by its name.
  void read(section& options);

  /// For files that are scored, whose set has no name.
  void read_for_scoring(section& settings);

  /// Whether the set counts from 0. Nothing if that was not said.
  std::optional<bool> of(std::string_view set) const;

 private:
  std::map<std::string, bool, std::less<>> by_set_;
};

/// How often each of the first indices occurs, and the greatest of all.
struct index_usage {
  static constexpr std::size_t counted = 128;

  /// Reads what `to_json` wrote, if it is there.
  static index_usage from_saved(section& saved);

  /// As a member of an object, after a comma. It says only whether each index occurs, so that it
  /// does not depend on how the rows were divided among continued runs.
  std::string to_json() const;

  void add(row_words words);

  /// False only for an index that is known not to occur.
  bool may_have(std::uint64_t index) const {
    return index < counted ? counts[index] > 0 : index <= greatest;
  }

  std::array<std::uint64_t, counted> counts{};
  std::uint64_t greatest = 0;
};

/// Finds a file whose indices fit those of `training` better one place off. `zero_based` is of the
/// training files, if it is known yet, and `set` as in `reading_purpose`.
std::unique_ptr<file_audit> make_base_audit(const index_usage& training,
                                            std::optional<bool> zero_based, std::string_view set);

}  // namespace troupe::internal
