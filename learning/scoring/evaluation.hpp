#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

struct file_evaluation {
  /// Without the skipped ones.
  std::uint64_t rows = 0;
  named_metrics metrics;
  std::uint64_t skipped_rows = 0;
  /// For each column, the share of its keys' occurrences for which no table has a row.
  named_metrics unknown_keys;
  /// Empty unless there are two classes.
  std::string positive_class;
};

/// Scores labelled files. `settings` and `note` are as in `stream_options`.
file_evaluation evaluate(const saved_model& saved, std::vector<std::filesystem::path> files,
                         section settings, note_sink note = {});

std::string to_json(const file_evaluation& result);

}  // namespace troupe::internal
