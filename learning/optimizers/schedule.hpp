#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "config/nested_option.hpp"

namespace troupe::internal {

/// The form of `train.schedule`.
extern const object_option schedule_option;

/// What multiplies every learning rate in each step. It is a function of the step, and of how often
/// validations have cut the rate.
class rate_schedule {
 public:
  /// Reads and finishes `train.schedule`, which may be empty. The rates that it names are taken
  /// as shares of `base_rate`, which is 0 if the optimizer has none.
  rate_schedule(section options, double base_rate);

  /// Steps count from 0.
  double scale(std::uint64_t step, std::uint64_t cuts = 0) const;

  /// How many validations in a row must fail to be the best before the rate is cut. 0 if the
  /// schedule follows no validation.
  std::uint64_t patience() const { return patience_; }

  /// Its options as JSON. Empty if it leaves the rate alone.
  const std::string& canonical() const { return canonical_; }

 private:
  std::function<double(double)> curve_;
  double warmup_steps_ = 0;
  std::uint64_t patience_ = 0;
  std::string canonical_;
};

}  // namespace troupe::internal
