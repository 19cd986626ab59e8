#pragma once

#include <string>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// A tensor's `init`, which is an object or just its type.
extern const either_option init_option;

struct given_initialiser {
  initialiser start;
  /// Its type and options as a JSON object, with all defaults filled in.
  std::string canonical;
};

/// Reads `init` from a tensor's settings.
given_initialiser read_initialiser(section& settings, const layer_parameter& tensor);

/// Far enough within a float's range that no draw overflows.
constexpr double largest_setting = 1e30;

}  // namespace troupe::internal
