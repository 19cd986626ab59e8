#pragma once

#include <cstdint>
#include <functional>

#include "learning/data/row_split.hpp"

namespace troupe::internal {

/// `data.split.by`: the last rows by a column are the test set, and those before them the
/// validation set. Rows with equal values stay together, so each cut is the one between two values
/// that comes nearest to its share. That depends on the values alone, and not on their order.
class ordered_split {
 public:
  /// Shows every good row's value to its argument.
  using value_pass = std::function<void(const std::function<void(double)>&)>;

  /// Makes a few passes, in bounded memory. Refuses shares that leave a set empty.
  ordered_split(held_out_shares shares, std::uint64_t rows, const value_pass& pass);

  data_part part_of(double value) const;

 private:
  /// The least key of each set. No value has the greatest one.
  std::uint64_t validation_from_ = UINT64_MAX;
  std::uint64_t test_from_ = UINT64_MAX;
};

}  // namespace troupe::internal
