#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "learning/continuing/model_pair.hpp"

namespace troupe::internal {

/// Where some columns of each of a tensor's rows come from.
struct column_origin {
  range columns;
  /// Where they begin in the stored row. None if they are new.
  std::optional<std::size_t> stored_first;
  /// Whether new ones start at zero, in place of their initial values.
  bool is_zero = false;
};

/// How a dense tensor follows from a stored one. Both count as matrices of equally many rows.
struct tensor_origin {
  /// Empty for a new tensor.
  std::string stored_name;
  std::size_t width = 0;
  std::size_t stored_width = 0;
  /// They cover a row, in order.
  std::vector<column_origin> columns;

  static tensor_origin unchanged(std::string stored_name, std::size_t count);
  bool is_unchanged() const;
};

/// Gives one for each of the later model's parameters. `loaded_keys` is as for
/// `plan_neutral_start`. Refuses models that differ in more than their features.
std::vector<tensor_origin> find_tensor_origins(const model_pair& both,
                                               std::span<const std::set<std::string>> loaded_keys);

}  // namespace troupe::internal
