#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/result_lines.hpp"
#include "learning/scoring/row_input.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

/// The names of the columns that follow the kept ones.
std::vector<std::string> prediction_columns(const saved_model& saved);

struct prediction_counts {
  /// A warning that their results are such as `empty`. Empty if no row was skipped.
  std::string describe_skipped(std::string_view fate) const;

  /// The bad rows, whose results are empty.
  std::uint64_t skipped_rows = 0;
  /// As from `unknown_key_counter`.
  named_metrics unknown_keys;
};

/// Gives `out` a line for each row. It flushes after each batch, and whenever the writer of a pipe
/// pauses.
prediction_counts write_predictions(const saved_model& saved, const row_input& input,
                                    stream_options options, result_lines& out);

}  // namespace troupe::internal
