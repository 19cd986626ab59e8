#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "config/section.hpp"

namespace troupe::internal {

/// A run of elements to update. All arrays are as long as `gradient`.
struct update_run {
  /// Counts from 1 over the life of the optimizer state.
  std::uint64_t update_number = 1;
  std::span<const float> gradient;
  const float* values = nullptr;
  /// Receives the new values. It never overlaps `values`, which others may still be reading.
  float* next_values = nullptr;
  /// One array for each of `state_names`, updated in place. State starts as zeros.
  std::span<float* const> state;
};

/// An element-wise update rule. It keeps no state of its own, so threads may share it, and an
/// element's result does not depend on where its run begins or ends.
class optimizer {
 public:
  virtual ~optimizer() = default;

  /// As PyTorch names them, such as `exp_avg`.
  virtual std::vector<std::string> state_names() const = 0;

  /// Returns whether the gradient, the new values and the new state are all finite.
  virtual bool apply(const update_run& run) const = 0;
};

/// What rates, decays and the like may be. The limit keeps each of them a finite float32.
constexpr bounds<double> optimizer_option_bounds{0, 1e30};

/// Reads and finishes `options`, the job's `train.optimizer` or a table's own.
std::unique_ptr<optimizer> make_optimizer(section& options);

}  // namespace troupe::internal
