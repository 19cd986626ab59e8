#pragma once

#include <cstdint>

namespace troupe::internal {

/// How cells become keys, numbers and classes. A model keeps the rules that it was first trained
/// under, and so does every run that starts from it.
enum class reading_rules : std::uint8_t {
  /// Those of model format 1: a category is its text as it stands, and labels that are equal as
  /// numbers are one class.
  verbatim = 1,
  /// The spellings of one value give one key, and classes stay as they are spelt.
  canonical = 2,
};

}  // namespace troupe::internal
