// A float is an integer of 24 bits times a power of two. The squares of those integers are summed
// for each power apart, and nothing is rounded until the root is asked for.

#include "learning/kernels/square_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace troupe::internal {
namespace {

static_assert(std::is_trivially_copyable_v<square_sum>);

constexpr std::uint32_t fraction_bits = 23;

/// A float is its integer times 2 to the power of its stored exponent less this.
constexpr int exponent_offset = 150;

/// So many squares of 48 bits fit in 64.
constexpr std::size_t most_terms_in_a_word = std::size_t{1} << 16U;

void add_square(float value, std::uint64_t* sums) {
  const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(value) & 0x7FFF'FFFFU;
  // Subnormals have the scale of the least normal exponent, and no leading one.
  const std::uint32_t exponent = std::max(magnitude >> fraction_bits, 1U);
  const std::uint64_t integer = magnitude - ((exponent - 1) << fraction_bits);
  sums[exponent] += integer * integer;
}

}  // namespace

void square_sum::bin::add(const bin& other) {
  const std::uint64_t sum = low + other.low;
  high += other.high + (sum < low ? 1 : 0);
  low = sum;
}

void square_sum::add(std::span<const float> values) {
  // Neighbours often share an exponent, and in one array each would wait for the last one's store.
  constexpr std::size_t lanes = 4;
  while (!values.empty()) {
    const std::size_t count = std::min(values.size(), most_terms_in_a_word);
    std::array<std::array<std::uint64_t, exponents + 1>, lanes> sums{};
    std::size_t index = 0;
    for (; index + lanes <= count; index += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane)
        add_square(values[index + lane], sums[lane].data());
    }
    for (; index < count; ++index)
      add_square(values[index], sums[0].data());
    for (std::size_t exponent = 0; exponent < exponents; ++exponent) {
      bin total;
      for (const auto& lane : sums)
        total.low += lane[exponent];
      bins_[exponent].add(total);
    }
    values = values.subspan(count);
  }
}

void square_sum::add(const square_sum& other) {
  for (std::size_t exponent = 0; exponent < exponents; ++exponent)
    bins_[exponent].add(other.bins_[exponent]);
}

double square_sum::norm() const {
  if (bins_.back().low != 0 || bins_.back().high != 0)
    return std::numeric_limits<double>::infinity();
  double sum = 0;
  int power = -2 * exponent_offset;
  for (const bin& each : bins_) {
    sum +=
        std::ldexp(static_cast<double>(each.high) * 0x1p64 + static_cast<double>(each.low), power);
    power += 2;
  }
  return std::sqrt(sum);
}

}  // namespace troupe::internal
