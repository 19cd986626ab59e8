#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// A sum of squares that does not depend on the order or grouping of its terms, so that a norm is
/// the same however tensors are cut among Servers. It travels as its bytes.
class square_sum {
 public:
  void add(std::span<const float> values);
  void add(const square_sum& other);

  /// Its root. Infinite if a term was not finite.
  double norm() const;

 private:
  /// An integer of 128 bits that needs no more than a word's alignment.
  struct bin {
    std::uint64_t low = 0;
    std::uint64_t high = 0;

    void add(const bin& other);
  };

  static constexpr std::size_t exponents = 256;
  std::array<bin, exponents> bins_{};
};

}  // namespace troupe::internal
