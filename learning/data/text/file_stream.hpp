#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Reads the last keys of `options.settings`, and finishes it. `table` is as in
/// `reading_purpose`.
std::unique_ptr<row_stream> make_file_stream(std::unique_ptr<const row_format> format,
                                             std::vector<std::filesystem::path> files,
                                             stream_options options,
                                             const table_source* table = nullptr);

}  // namespace troupe::internal
