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

  /// Its root. Not finite if a term was not.
  double norm() const;

 private:
  std::array<std::uint64_t, 512> bins_{};
};

}  // namespace troupe::internal
