#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// In the shortest form that reads back as the same float.
void append_json_number(float number, std::string& out);

/// One of the columns that `troupe predict` writes.
struct result_column {
  /// Appends its JSON value, from one row's outputs.
  void append(std::span<const float> row, std::string& out) const;

  std::string name;
  std::string quoted_name;
  /// The one output that it gives, or those of which it names the greatest.
  range outputs;
  /// Each as a JSON string. Empty if it gives a number.
  std::vector<std::string> classes;
};

std::vector<result_column> result_columns(const saved_model& saved);

}  // namespace troupe::internal
