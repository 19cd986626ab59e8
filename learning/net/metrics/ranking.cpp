#include "learning/net/metrics/ranking.hpp"

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <map>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {
namespace {

void add_weights(class_weights& sum, const class_weights& more) {
  sum = {sum.positive + more.positive, sum.negative + more.negative};
}

/// Unsigned numbers in the order of their floats.
std::uint32_t ordered_bits(float value) {
  constexpr std::uint32_t sign = 0x8000'0000;
  // Adding 0 turns -0 into 0.
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

}  // namespace

struct row_ranking::histograms {
  struct histogram {
    void add(const ranked_row& row) {
      const double weight = row.weight;
      add_weights(bins[ordered_bits(row.probability) >> dropped_bits],
                  {weight * row.label, weight * (1.0 - row.label)});
      ++rows;
      while (bins.size() > most_bins)
        drop_one_bit();
    }

    /// At most two bins become one, so the map's order cannot change a sum.
    void drop_one_bit() {
      absl::flat_hash_map<std::uint32_t, class_weights> merged(bins.size());
      for (const auto& [bits, held] : bins)
        add_weights(merged[bits >> 1U], held);
      bins = std::move(merged);
      ++dropped_bits;
    }

    std::vector<class_weights> ascending() const {
      std::vector<std::pair<std::uint32_t, class_weights>> sorted(bins.begin(), bins.end());
      std::sort(sorted.begin(), sorted.end(),
                [](const auto& left, const auto& right) { return left.first < right.first; });
      std::vector<class_weights> weights;
      weights.reserve(sorted.size());
      for (const auto& bin : sorted)
        weights.push_back(bin.second);
      return weights;
    }

    absl::flat_hash_map<std::uint32_t, class_weights> bins;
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
    const std::vector<class_weights> ascending = histogram.ascending();
    for (const metric_type& type : metric_types()) {
      if (type.from_ranking == nullptr)
        continue;
      if (const std::optional<double> value = type.from_ranking(ascending))
        found.push_back({head, std::string(type.name), *value});
    }
  }
  return found;
}

}  // namespace troupe::internal
