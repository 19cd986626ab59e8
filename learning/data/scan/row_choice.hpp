#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "learning/data/dataset_view.hpp"

namespace troupe::internal {

/// Some rows of a data set that no arithmetic can find, as a bit for each of its rows.
class row_choice {
 public:
  explicit row_choice(std::uint64_t rows) : bits_(rows / 64 + 1) {}

  void add(std::uint64_t row) { bits_[row / 64] |= std::uint64_t{1} << row % 64; }

  /// The chosen rows of `whole`. It uses this choice up.
  std::shared_ptr<const subset_view> view(std::shared_ptr<const dataset> whole, data_part part);

 private:
  std::vector<std::uint64_t> bits_;
};

}  // namespace troupe::internal
