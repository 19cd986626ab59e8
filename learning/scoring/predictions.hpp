#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// The names of the columns that follow the kept ones.
std::vector<std::string> prediction_columns(const saved_model& saved);

/// Passes CSV to `write`, a piece at a time: a header, and a line for each row of the files.
/// Returns how many of those rows were bad, and have empty results.
std::uint64_t write_predictions(const saved_model& saved, std::vector<std::filesystem::path> files,
                                const stream_options& options,
                                const std::function<void(std::string_view)>& write);

}  // namespace troupe::internal
