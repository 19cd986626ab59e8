#pragma once

// The AUC of the training rows, for the learning curves. Ranking a row costs about as much as
// training a small model on it, so a long job ranks only a sample.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Every batch of a job's first two million rows, and later at least one in 16.
inline bool ranks_training_batch(std::uint64_t batch, std::uint32_t batch_size) {
  const std::uint64_t millions_before = batch * batch_size / 1'000'000;
  return batch % std::clamp<std::uint64_t>(millions_before, 1, 16) == 0;
}

/// Of the ranked rows between two reports.
class training_auc {
 public:
  static constexpr std::size_t enough_rows = 8192;

  void add(std::span<const ranked_row> rows) {
    if (rows_ >= enough_rows)
      return;
    rows_ += rows.size();
    tally_.add(rows);
  }

  /// NaN unless both classes were seen. It then starts again.
  double take() {
    rows_ = 0;
    return std::exchange(tally_, {}).value().value_or(std::numeric_limits<double>::quiet_NaN());
  }

 private:
  auc_tally tally_;
  std::size_t rows_ = 0;
};

}  // namespace troupe::internal
