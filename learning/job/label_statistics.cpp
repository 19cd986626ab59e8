#include "learning/job/label_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace troupe::internal {
namespace {

constexpr std::size_t most_measured_blocks = 64;

/// By West's update, which is exact enough where the mean is far above the deviation.
struct running_moments {
  void add(double value, double weight) {
    total += weight;
    const double step = value - mean;
    mean += step * weight / total;
    squares += weight * step * (value - mean);
  }

  /// The deviation is a power of two, which multiplies exactly and seldom changes with new rows.
  label_scale rounded() const {
    const double deviation = squares > 0 ? std::sqrt(squares / total) : 1;
    const double unit = std::exp2(std::clamp(std::round(std::log2(deviation)), -40.0, 40.0));
    return {std::round(16 * mean / unit) * unit / 16, unit};
  }

  /// Finite even if the rows have one class.
  double log_odds() const {
    constexpr double rarest = 1e-5;
    const double share = total > 0 ? std::clamp(mean, rarest, 1 - rarest) : 0.5;
    return std::round(100 * std::log(share / (1 - share))) / 100;
  }

  double total = 0;
  double mean = 0;
  double squares = 0;
};

}  // namespace

std::vector<label_statistics> measure_labels(const dataset& rows,
                                             std::span<const task_label> labels) {
  std::vector<running_moments> moments(labels.size());
  const std::vector<std::uint32_t>& blocks = rows.block_rows();
  batch read;
  for (std::uint32_t block = 0; block < blocks.size();
       block += 1 + (blocks.size() - 1) / most_measured_blocks) {
    std::vector<row_location> locations(blocks[block]);
    for (std::uint32_t row = 0; row < locations.size(); ++row)
      locations[row] = {block, row};
    rows.read(locations, read);
    for (std::size_t place = 0; place < read.labels.size(); ++place) {
      const float weight = read.weights[place / labels.size()];
      if (weight > 0 && !std::isnan(read.labels[place]))
        moments[place % labels.size()].add(read.labels[place], weight);
    }
  }
  std::vector<label_statistics> found(labels.size());
  for (std::size_t number = 0; number < labels.size(); ++number) {
    if (labels[number].kind == label_kind::number)
      found[number].scale = moments[number].rounded();
    else if (labels[number].kind == label_kind::binary)
      found[number].log_odds = moments[number].log_odds();
  }
  return found;
}

}  // namespace troupe::internal
