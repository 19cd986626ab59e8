#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// What a layer's `parameters` object says of one of them.
struct parameter_settings {
  initialiser start;
  double rate_scale = 1;
  double decay_scale = 1;
  bool frozen = false;
  /// Those of the above that the job gives, as JSON; empty if none. They say how it is trained, so
  /// they belong to the job's identity and not to its model.
  std::string canonical;

  /// The tensor whose values it uses, such as `fc1.weight`, or empty if it has its own.
  std::string share_from;
  bool transposed = false;
};

/// The form that each `tensor_option` refers to.
extern const object_option parameter_option;

/// Reads and finishes `parameters` in a layer's `options`. Gives one for each of `declared`.
std::vector<parameter_settings> read_parameter_settings(section& options,
                                                        std::span<const layer_parameter> declared);

/// Writes the initial values of elements [first, first + out.size()). Each depends on the seed,
/// the name and its index alone.
void initial_values(const initialiser& start, std::uint64_t seed, const std::string& name,
                    std::size_t first, std::span<float> out);

}  // namespace troupe::internal
