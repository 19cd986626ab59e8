#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
  /// The object of the layer that says how it is trained, of which `table_keys` are still to be
  /// read. They are no part of `graph::canonical`.
  section options;
  /// Its name, less the `.FEATURE` of a table for a feature with a `dim` of its own.
  std::string stem;
  /// Whether training changes none of its rows. If it does, it may still leave those of some
  /// features, whose names are folded and sorted.
  bool is_frozen = false;
  std::vector<std::string> frozen_features;

  bool has_frozen_rows() const { return is_frozen || !frozen_features.empty(); }
};

}  // namespace troupe::internal
