#include "learning/net/metrics/ranking.hpp"

#include <array>
#include <bit>
#include <map>
#include <numeric>

#include "learning/net/metrics/metric_type.hpp"

namespace troupe::internal {

struct unranked_row {
  float prediction = 0;
  float label = 0;
  float weight = 0;
};

namespace {

/// Unsigned numbers in the order of their floats.
std::uint32_t ordered_bits(float value) {
  constexpr std::uint32_t sign = 0x8000'0000;
  // Adding 0 turns -0 into 0.
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return (bits & sign) != 0 ? ~bits : bits | sign;
}

/// A radix sort, which is several times faster here than comparing. Rows that tie keep their order.
void sort_by_prediction(std::vector<unranked_row>& rows) {
  constexpr unsigned digit_bits = 11;
  std::vector<unranked_row> sorted(rows.size());
  for (unsigned shift = 0; shift < 32; shift += digit_bits) {
    std::array<std::uint32_t, std::size_t{1} << digit_bits> places{};
    const auto place_of = [&](const unranked_row& row) -> std::uint32_t& {
      return places[(ordered_bits(row.prediction) >> shift) % places.size()];
    };
    for (const unranked_row& row : rows)
      ++place_of(row);
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const unranked_row& row : rows)
      sorted[place_of(row)++] = row;
    rows.swap(sorted);
  }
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

/// Bins in ascending order, each with the leading bits that its probabilities share.
struct probability_bins {
  /// `bits` must be no lower than the last bin's.
  void append(std::uint32_t bits, const probability_bin& more) {
    if (bins.empty() || bins.back().first != bits)
      bins.emplace_back(bits, more);
    else
      bins.back().second.add(more);
  }

  probability_bins with(std::vector<unranked_row> rows) const {
    sort_by_prediction(rows);
    probability_bins merged{.dropped_bits = dropped_bits};
    merged.bins.reserve(bins.size() + rows.size());
    auto earlier = bins.begin();
    for (const unranked_row& row : rows) {
      const std::uint32_t bits = ordered_bits(row.prediction) >> dropped_bits;
      for (; earlier != bins.end() && earlier->first <= bits; ++earlier)
        merged.bins.push_back(*earlier);
      const double weight = row.weight;
      merged.append(bits,
                    {{weight * row.label, weight * (1.0 - row.label)}, weight * row.prediction});
    }
    merged.bins.insert(merged.bins.end(), earlier, bins.end());
    while (merged.bins.size() > row_ranking::most_bins)
      merged.drop_one_bit();
    return merged;
  }

  void drop_one_bit() {
    for (const auto& [bits, held] : std::exchange(bins, {}))
      append(bits >> 1U, held);
    ++dropped_bits;
  }

  std::vector<std::pair<std::uint32_t, probability_bin>> bins;
  unsigned dropped_bits = 0;
};

struct row_ranking::histograms {
  /// Rows wait until there are enough to repay a pass over all bins.
  struct histogram {
    void add(const ranked_row& row) {
      waiting.push_back({row.prediction, row.label, row.weight});
      ++rows;
      if (waiting.size() == most_bins / 2)
        ranked = ranked.with(std::exchange(waiting, {}));
    }

    std::vector<std::pair<std::uint32_t, probability_bin>> ascending() const {
      return ranked.with(waiting).bins;
    }

    probability_bins ranked;
    std::vector<unranked_row> waiting;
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
    const auto bins = histogram.ascending();
    std::vector<class_weights> ascending;
    ascending.reserve(bins.size());
    for (const auto& bin : bins)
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
