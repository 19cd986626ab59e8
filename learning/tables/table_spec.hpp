#pragma once

#include <cstdint>
#include <string>

#include "config/section.hpp"

namespace troupe::internal {

/// A sparse table, as a model declares it. Any number of layers may read it.
struct table_spec {
  /// Its tensors are saved as `NAME.keys` and `NAME.values`.
  std::string name;
  /// How many values a row has.
  std::uint32_t dim = 1;
  /// First values are normal with this deviation, or 0.
  float initial_deviation = 0;
  /// The object of its first reader, of which `table_keys` are still to be read. They say how
  /// it is trained, so they are no part of `graph::canonical`.
  section options;
};

}  // namespace troupe::internal
