#pragma once

#include <cstdint>
#include <span>

#include "learning/base/random.hpp"
#include "learning/tables/table_settings.hpp"

namespace troupe::internal {

/// The values that a table's rows start from. Each depends on the seed, the table's name, the key
/// and its place in the row alone, and has the same bits on every machine.
class first_values {
 public:
  explicit first_values(const table_settings& settings);

  /// Writes `dim` values for each key. Many keys at once are much faster than one at a time.
  void write(std::span<const std::uint64_t> keys, float* out) const;

 private:
  random_stream stream_;
  std::uint32_t dim_;
  float deviation_;
};

}  // namespace troupe::internal
