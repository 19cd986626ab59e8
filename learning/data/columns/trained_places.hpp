#pragma once

#include <optional>
#include <string>
#include <vector>

#include "learning/data/columns/table_columns.hpp"
#include "learning/data/columns/table_source.hpp"

namespace troupe::internal {

/// For a model that knows inputs only by their places in its training files: the name that `table`
/// has at each place. None if the places are its names, and nothing for any other model.
/// Refuses a table whose columns may lie elsewhere, since it would be misread unnoticed.
std::optional<std::vector<std::string>> names_at_trained_places(const table_columns& columns,
                                                                const table_source& table);

}  // namespace troupe::internal
