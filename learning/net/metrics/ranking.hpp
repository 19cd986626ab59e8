#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "learning/net/metrics/metrics.hpp"

namespace troupe::internal {

/// Orders any number of rows by their probability, in bounded memory, for each head apart.
class row_ranking {
 public:
  /// It is exact for up to this many distinct probabilities a head. Beyond that it drops their
  /// lowest bits, as few as it must.
  static constexpr std::size_t most_bins = std::size_t{1} << 18U;

  row_ranking();
  row_ranking(row_ranking&& other) noexcept;
  row_ranking& operator=(row_ranking&& other) noexcept;
  ~row_ranking();

  /// The result depends on the rows and their order, and not on how they are cut into calls.
  void add(std::span<const ranked_row> rows);

  /// Of the head that has the most.
  std::size_t rows() const;

  /// Each metric that follows from a ranking, unless the rows do not suffice for it.
  std::vector<ranked_metric> metrics() const;

  /// Up to ten bins for each head, of about equal weight. Rows that tie stay together.
  std::vector<calibration_bin> calibration() const;

 private:
  struct histograms;
  std::unique_ptr<histograms> histograms_;
};

/// Ranking a row costs about as much as training a small model on it, so a long job ranks only a
/// sample: every batch of its first two million rows, and later at least one in 16.
inline bool ranks_training_batch(std::uint64_t batch, std::uint32_t batch_size) {
  const std::uint64_t millions_before = batch * batch_size / 1'000'000;
  return batch % std::clamp<std::uint64_t>(millions_before, 1, 16) == 0;
}

/// Of the sampled training rows between two reports, for the learning curves.
class training_ranking {
 public:
  static constexpr std::size_t enough_rows = 8192;

  void add(std::span<const ranked_row> rows) {
    if (ranking_.rows() < enough_rows)
      ranking_.add(rows);
  }

  /// It then starts again.
  std::vector<ranked_metric> take() { return std::exchange(ranking_, {}).metrics(); }

 private:
  row_ranking ranking_;
};

}  // namespace troupe::internal
