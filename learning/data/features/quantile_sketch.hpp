#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace troupe::internal {

/// The quantiles of a stream of numbers, in a few megabytes. They are exact as long as at most
/// `most_exact` of the numbers differ. Beyond that neighbours are merged, which depends on nothing
/// but the numbers and their order.
class quantile_sketch {
 public:
  explicit quantile_sketch(std::size_t most_exact = 131'072) : most_exact_(most_exact) {}

  /// It must not be NaN.
  void add(double value);

  /// The distinct ones of the quantiles 1/parts to (parts - 1)/parts, interpolated linearly as
  /// NumPy does. None if there were no numbers.
  std::vector<double> cuts(std::uint32_t parts);

 private:
  struct counted_value {
    double value = 0;
    std::uint64_t count = 0;
  };

  void merge_recent();
  void thin_out();

  std::size_t most_exact_;
  std::vector<double> recent_;
  /// Ascending and distinct.
  std::vector<counted_value> counted_;
  std::uint64_t total_ = 0;
};

}  // namespace troupe::internal
