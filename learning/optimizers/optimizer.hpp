#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/nested_option.hpp"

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
  /// Multiply the learning rate and the weight decay. Either may be 0.
  double rate_scale = 1;
  double decay_scale = 1;
};

/// An element-wise update rule. It keeps no state of its own, so threads may share it, and an
/// element's result does not depend on where its run begins or ends.
class optimizer {
 public:
  virtual ~optimizer() = default;

  /// As PyTorch names them, such as `exp_avg`.
  virtual std::vector<std::string> state_names() const = 0;

  /// Whether the values follow from the state, so that adding up the changes of several copies,
  /// each with its own state, does not do what the rule would.
  virtual bool derives_values_from_state() const { return false; }

  /// Whether this part of the state is a mean of squares that a late update takes to be long
  /// filled. Zeros there make the first steps of a new element several times too long.
  virtual bool assumes_filled(std::string_view /*state_name*/) const { return false; }

  /// Returns whether the gradient, the new values and the new state are all finite.
  virtual bool apply(const update_run& run) const = 0;
};

/// What rates, decays and the like may be. The limit keeps each of them a finite float32.
constexpr bounds<double> optimizer_option_bounds{0, 1e30};

/// The form of `train.optimizer`, and of a table's own.
extern const object_option optimizer_option;

/// Reads and finishes `options`, the job's `train.optimizer` or a table's own.
std::unique_ptr<optimizer> make_optimizer(section& options);

/// Reads a type's own options, and leaves finishing them to its caller.
using optimizer_maker = std::function<std::unique_ptr<optimizer>(section&)>;

/// A value of an optimizer's `type` key. An optimizer's file defines a function that returns this,
/// and `registry.cpp` lists that function.
struct optimizer_type {
  std::string_view name;
  std::string_view description;
  /// `make` must read each of them that has a default, so that a run's identity holds them all.
  option_list options;
  optimizer_maker make;
};

std::span<const optimizer_type> built_in_optimizers();

/// Adds a `type` for jobs in this process. Any thread may call it. A taken name is `bad_input`.
void register_optimizer_type(std::string name, optimizer_maker make);

}  // namespace troupe::internal
