#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// A table as a model file holds it, used where it is mapped.
struct saved_table {
  static constexpr std::size_t absent = static_cast<std::size_t>(-1);

  /// Writes each wanted key's place in `keys`, or `absent`.
  void find(std::span<const std::uint64_t> wanted, std::span<std::size_t> places) const;

  /// Whether a few evenly spaced keys ascend. Checking all would mean reading the whole table.
  bool seems_sorted() const;

  /// Ascending.
  std::span<const std::uint64_t> keys;
  /// A row for each key.
  std::span<const float> values;
};

}  // namespace troupe::internal
