#pragma once

#include <troupe/communicator.hpp>

namespace ranks {

/// A way in which one rank's call can differ from the others'.
struct mismatch {
  std::string_view name;
  /// What the error must say of the odd rank's call, and of the others'.
  std::string_view odd_value;
  std::string_view usual_value;
  void (*call)(troupe::communicator& world, int odd_rank);

  /// Makes the call, and throws `std::logic_error` unless it fails with both values and two ranks,
  /// and the next call fails too.
  void check(troupe::communicator& world, int odd_rank) const;
};

std::span<const mismatch> mismatches();

}  // namespace ranks
