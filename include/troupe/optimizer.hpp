#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <troupe/option_reader.hpp>
#include <vector>

namespace troupe {

/// An update rule of the program's own, for dense parameters and sparse tables.
///
/// Servers call one instance from several threads at once, on runs that they cut as they like. So
/// an element's result must depend on that element alone, and all that changes belongs in `state`.
class optimizer {
 public:
  /// Some elements in one step. All spans are equally long. Later releases may add members.
  struct update {
    /// Counts from 1.
    std::uint64_t number = 1;
    /// What to multiply the learning rate and the weight decay by: the schedule's factor, and the
    /// parameter's own.
    double rate_scale = 1;
    double decay_scale = 1;
    /// Of the batch's mean loss, and already clipped.
    std::span<const float> gradient;
    /// To be changed in place.
    std::span<float> values;
    /// One for each of `state_names()`. It starts as zeros, and checkpoints hold it.
    std::span<const std::span<float>> state;
  };

  virtual ~optimizer() = default;

  virtual std::vector<std::string> state_names() const { return {}; }
  virtual void apply(const update& step) const = 0;
};

/// Reads an optimizer's options, and makes it. Call the learning rate `lr`, as schedules expect.
using optimizer_maker = std::function<std::unique_ptr<optimizer>(option_reader& options)>;

/// Lets jobs in this process use `{"type": name}` as an optimizer. Refuses a name that is taken.
void register_optimizer(const std::string& name, optimizer_maker make);

}  // namespace troupe
