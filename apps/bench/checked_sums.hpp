#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

namespace troupe::internal {

/// What one rank adds in each round of an allreduce benchmark, and how many rounds there are.
class checked_sums {
 public:
  checked_sums(std::span<float> values, int rank, int ranks)
      : values_(values), rank_(static_cast<float>(rank)), ranks_(static_cast<float>(ranks)) {
    constexpr std::size_t bytes_to_move = std::size_t{256} << 20U;
    const std::size_t bytes_a_call = (values.size_bytes() + 1) * static_cast<unsigned>(ranks);
    // Small calls must last long enough for the kernel to spread the ranks over the cores.
    const auto most = static_cast<std::size_t>(std::max(300, 20'000 / ranks / ranks));
    repeats_ = std::clamp<std::size_t>(bytes_to_move / bytes_a_call, 9, most) | 1U;
  }

  std::size_t warm_ups() const { return 2 + repeats_ / 10; }
  std::size_t rounds() const { return warm_ups() + repeats_; }

  void fill(std::size_t round) const {
    for (std::size_t index = 0; index < values_.size(); ++index)
      values_[index] = term(index, round) + rank_;
  }

  float expected(std::size_t index, std::size_t round) const {
    return ranks_ * term(index, round) + ranks_ * (ranks_ - 1) / 2;
  }

  std::optional<std::size_t> first_wrong(std::size_t round) const {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (values_[index] != expected(index, round))
        return index;
    }
    return std::nullopt;
  }

  /// A whole number below 1024, so that sums are exact in any order. It differs by place and round,
  /// so that a misplaced or stale chunk shows.
  static float term(std::size_t index, std::size_t round) {
    return static_cast<float>((static_cast<std::uint32_t>(index + round) * 2654435761U) >> 22U);
  }

 private:
  std::span<float> values_;
  float rank_;
  float ranks_;
  std::size_t repeats_ = 0;
};

}  // namespace troupe::internal
