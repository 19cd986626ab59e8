#include "learning/net/metrics/ranking.hpp"

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <map>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

/// Unsigned numbers in the order of their floats.
std::uint32_t ordered_bits(float value) {
  constexpr std::uint32_t sign = 0x8000'0000;
  // Adding 0 turns -0 into 0.
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

}  // namespace

/// Sums over rows whose probabilities are equal or close.
struct probability_bin {
  class_weights weights;
  /// Of weight times probability.
  double predicted = 0;

  double weight() const { return weights.positive + weights.negative; }

  void add(const probability_bin& more) {
    weights = {weights.positive + more.weights.positive, weights.negative + more.weights.negative};
    predicted += more.predicted;
  }
};

struct row_ranking::histograms {
  struct histogram {
    void add(const ranked_row& row) {
      const double weight = row.weight;
      bins[ordered_bits(row.prediction) >> dropped_bits].add(
          {{weight * row.label, weight * (1.0 - row.label)}, weight * row.prediction});
      ++rows;
      while (bins.size() > most_bins)
        drop_one_bit();
    }

    /// At most two bins become one, so the map's order cannot change a sum.
    void drop_one_bit() {
      absl::flat_hash_map<std::uint32_t, probability_bin> merged(bins.size());
      for (const auto& [bits, held] : bins)
        merged[bits >> 1U].add(held);
      bins = std::move(merged);
      ++dropped_bits;
    }

    std::vector<std::pair<std::uint32_t, probability_bin>> ascending() const {
      std::vector<std::pair<std::uint32_t, probability_bin>> sorted(bins.begin(), bins.end());
      std::sort(sorted.begin(), sorted.end(),
                [](const auto& left, const auto& right) { return left.first < right.first; });
      return sorted;
    }

    absl::flat_hash_map<std::uint32_t, probability_bin> bins;
    unsigned dropped_bits = 0;
    std::size_t rows = 0;
  };

  std::map<std::uint32_t, histogram> by_head;
};

row_ranking::row_ranking() : histograms_(std::make_unique<histograms>()) {}
row_ranking::row_ranking(row_ranking&& other) noexcept = default;
row_ranking& row_ranking::operator=(row_ranking&& other) noexcept = default;
row_ranking::~row_ranking() = default;

void row_ranking::add(std::span<const ranked_row> rows) {
  for (auto row = rows.begin(); row != rows.end();) {
    const std::uint32_t head = row->head;
    histograms::histogram& of_head = histograms_->by_head[head];
    for (; row != rows.end() && row->head == head; ++row)
      of_head.add(*row);
  }
}

std::size_t row_ranking::rows() const {
  std::size_t most = 0;
  for (const auto& entry : histograms_->by_head)
    most = std::max(most, entry.second.rows);
  return most;
}

std::vector<ranked_metric> row_ranking::metrics() const {
  std::vector<ranked_metric> found;
  for (const auto& [head, histogram] : histograms_->by_head) {
    std::vector<class_weights> ascending;
    ascending.reserve(histogram.bins.size());
    for (const auto& bin : histogram.ascending())
      ascending.push_back(bin.second.weights);
    for (const metric_type& type : metric_types()) {
      if (type.from_ranking == nullptr)
        continue;
      if (const std::optional<double> value = type.from_ranking(ascending))
        found.push_back({head, std::string(type.name), *value});
    }
  }
  return found;
}

std::vector<calibration_bin> row_ranking::calibration() const {
  constexpr double parts = 10;
  std::vector<calibration_bin> found;
  for (const auto& [head, histogram] : histograms_->by_head) {
    const auto ascending = histogram.ascending();
    double total = 0;
    for (const auto& bin : ascending)
      total += bin.second.weight();
    // A bin goes to the part in which its middle falls.
    std::map<int, probability_bin> merged;
    double below = 0;
    for (const auto& [bits, bin] : ascending) {
      if (!(bin.weight() > 0))
        continue;
      const double middle = (below + bin.weight() / 2) / total;
      merged[static_cast<int>(std::min(middle * parts, parts - 1))].add(bin);
      below += bin.weight();
    }
    for (const auto& [part, bin] : merged) {
      found.push_back({head, bin.predicted / bin.weight(), bin.weights.positive / bin.weight(),
                       bin.weight() / total});
    }
  }
  return found;
}

}  // namespace troupe::internal
