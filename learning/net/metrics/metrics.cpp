#include "learning/net/metrics/metrics.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

namespace troupe::internal {
namespace {

struct class_weights {
  double positive = 0;
  double negative = 0;
};

void operator+=(class_weights& sum, const class_weights& more) {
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

struct auc_tally::bins {
  /// At most two bins become one, so the map's order cannot change a sum.
  void drop_one_bit() {
    absl::flat_hash_map<std::uint32_t, class_weights> merged(weights.size());
    for (const auto& [bits, held] : weights)
      merged[bits >> 1U] += held;
    weights = std::move(merged);
    ++dropped_bits;
  }

  absl::flat_hash_map<std::uint32_t, class_weights> weights;
  unsigned dropped_bits = 0;
};

auc_tally::auc_tally() : bins_(std::make_unique<bins>()) {}
auc_tally::auc_tally(auc_tally&& other) noexcept = default;
auc_tally& auc_tally::operator=(auc_tally&& other) noexcept = default;
auc_tally::~auc_tally() = default;

void auc_tally::add(std::span<const ranked_row> rows) {
  for (const ranked_row& row : rows) {
    const double weight = row.weight;
    bins_->weights[ordered_bits(row.probability) >> bins_->dropped_bits] +=
        class_weights{weight * row.label, weight * (1.0 - row.label)};
    while (bins_->weights.size() > most_bins)
      bins_->drop_one_bit();
  }
}

std::optional<double> auc_tally::value() const {
  std::vector<std::pair<std::uint32_t, class_weights>> sorted(bins_->weights.begin(),
                                                              bins_->weights.end());
  std::sort(sorted.begin(), sorted.end(),
            [](const auto& left, const auto& right) { return left.first < right.first; });
  class_weights below;
  double area = 0;
  for (const auto& [bits, held] : sorted) {
    area += held.positive * (below.negative + held.negative / 2);
    below += held;
  }
  if (below.positive == 0 || below.negative == 0)
    return std::nullopt;
  return area / (below.positive * below.negative);
}

}  // namespace troupe::internal
