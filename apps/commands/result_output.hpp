#pragma once

// What the commands share that write results for each row of their input.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "apps/commands/shared_arguments.hpp"
#include "learning/scoring/predictions.hpp"

namespace troupe::internal {

struct result_arguments : scoring_arguments {
  void declare_with_output(command_parser& parser);

  /// With `--keep` and `--set`. Its notes go to the log.
  stream_options reading() const;

  /// In `--format`, for standard output.
  std::unique_ptr<result_lines> output_lines() const;

  /// Warns of a kept column that has the name of one of these.
  void warn_of_namesakes(const std::vector<std::string>& columns) const;

  std::string keep;
  std::string format = "csv";
};

/// Logs where it came from, if that is not plain.
void report_origin(const saved_model& saved);

/// Logs the share of unknown keys, and what `their_fate` says of the results of bad rows.
void report_counts(const prediction_counts& counts, std::string_view their_fate);

}  // namespace troupe::internal
