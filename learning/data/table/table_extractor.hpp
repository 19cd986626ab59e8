#pragma once

#include <filesystem>
#include <memory>

#include "learning/data/features/feature_set.hpp"
#include "learning/data/table/table_file.hpp"

namespace troupe::internal {

/// The reader of a table's rows. `columns` says what the file is held to, and has the inputs of
/// `features` and, as witnesses, those of `history`. That is null unless rows are to be known by
/// other features than the model's. A row's words end with its group's key, if there is a column
/// for it. It refers to the features, and to all that `reading` does.
std::unique_ptr<row_reader> open_table(const std::filesystem::path& file, table_columns columns,
                                       const feature_set& features, const feature_set* history,
                                       const table_reading& reading,
                                       const reading_purpose& purpose);

}  // namespace troupe::internal
