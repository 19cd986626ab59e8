#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "learning/data/batch.hpp"

namespace troupe::internal {

/// Adds one row of `from` to `out`, which was cleared for the same sources.
void append_row(const batch& from, std::size_t row, batch& out);

/// Keeps the rows that have weight, or an even sample of them if they are too many. As long as it
/// has many groups, it keeps each whole or not at all. The same rows give the same sample.
class row_sample {
 public:
  static constexpr std::size_t usual_rows = 200'000;
  static constexpr std::size_t most_bytes = std::size_t{256} << 20U;

  explicit row_sample(std::size_t most_rows = usual_rows) : most_rows_(most_rows) {}

  void add(const batch& more);

  /// In the order in which they came.
  const batch& rows() const { return rows_; }

 private:
  bool keeps(const batch& from, std::size_t row, std::uint64_t number) const;
  bool is_too_large() const;
  void thin();

  std::size_t most_rows_;
  batch rows_;
  /// For each of `rows_`, how many came before it.
  std::vector<std::uint64_t> numbers_;
  std::uint64_t seen_ = 0;
  /// The shares of the groups, and of the rows in those, that are kept.
  double group_share_ = 1;
  double row_share_ = 1;
};

}  // namespace troupe::internal
