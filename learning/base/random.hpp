#pragma once

#include <cstdint>
#include <string_view>

namespace troupe::internal {

/// Random numbers as a pure function of a seed, a name and a position. There is no generator to
/// share, so no result depends on who asks, or in what order.
class random_stream {
 public:
  constexpr random_stream(std::uint64_t seed, std::string_view name) : key_(mix(seed)) {
    for (const char byte : name)
      key_ = mix(key_ + static_cast<unsigned char>(byte));
  }

  /// An independent stream for one epoch, step or window.
  constexpr random_stream branch(std::uint64_t number) const { return {bits(number), "branch"}; }

  constexpr std::uint64_t bits(std::uint64_t position) const {
    return mix(key_ + position * golden_ratio);
  }

  /// Uniform in [0, 1).
  constexpr float uniform(std::uint64_t position) const {
    return static_cast<float>(bits(position) >> 40U) * 0x1p-24F;
  }

  /// Uniform in [0, limit), for a limit far below 2^64.
  constexpr std::uint64_t below(std::uint64_t position, std::uint64_t limit) const {
    return bits(position) % limit;
  }

 private:
  static constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;

  /// The SplitMix64 finaliser.
  static constexpr std::uint64_t mix(std::uint64_t value) {
    value += golden_ratio;
    value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
    return value ^ (value >> 31U);
  }

  std::uint64_t key_;
};

}  // namespace troupe::internal
