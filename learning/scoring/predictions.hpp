#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// The names of the columns that follow the kept ones.
std::vector<std::string> prediction_columns(const saved_model& saved);

struct prediction_counts {
  /// The bad rows, whose results are empty.
  std::uint64_t skipped_rows = 0;
  /// As from `unknown_key_counter`.
  named_metrics unknown_keys;
};

/// Passes a line for each row of the files to `write`, a piece at a time, and whenever the writer
/// of a pipe pauses. `format` is one of `result_formats`.
prediction_counts write_predictions(const saved_model& saved,
                                    const std::vector<std::filesystem::path>& files,
                                    stream_options options,
                                    const std::function<void(std::string_view)>& write,
                                    std::string_view format = "csv");

}  // namespace troupe::internal
