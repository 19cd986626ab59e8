#pragma once

#include <optional>
#include <string>

#include "config/section.hpp"
#include "learning/data/columns/table_columns.hpp"
#include "learning/data/csv/dialect.hpp"
#include "learning/data/features/column_cells.hpp"
#include "learning/data/text/cell_rules.hpp"

namespace troupe::internal {

/// What the user has said of a table, in keys of `data`.
struct reading_keys {
  explicit reading_keys(section data = {});

  /// As they were given.
  section all;
  std::string format;
  std::string encoding;
  std::string comment;
  csv_dialect dialect;
  cell_notation notation;
  cell_rules cells{reading_rules::canonical};
  std::optional<column> weight;
};

}  // namespace troupe::internal
