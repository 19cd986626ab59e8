#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "learning/net/metrics/metrics.hpp"
#include "learning/scoring/importance.hpp"
#include "learning/scoring/row_input.hpp"
#include "learning/scoring/saved_model.hpp"

namespace troupe::internal {

struct evaluation_options {
  /// Each K of the grouped metrics, which then need groups. By default the usual one.
  std::vector<std::uint32_t> cutoffs;
  bool measures_importance = false;
};

struct file_evaluation {
  /// Without the skipped ones.
  std::uint64_t rows = 0;
  named_metrics metrics;
  std::uint64_t skipped_rows = 0;
  /// For each column, the share of its keys' occurrences for which no table has a row.
  named_metrics unknown_keys;
  /// Empty unless there are two classes.
  std::string positive_class;
  /// The same by name, for several labels.
  std::map<std::string, std::string> positive_classes;
  /// If it was asked for, with the count of rows on which it was measured.
  std::vector<feature_importance> importance;
  std::uint64_t importance_rows = 0;
  /// For two towers: whether most rows have the item of the row before, and so few rivals.
  bool is_sorted_by_item = false;
};

/// Scores labelled rows. `settings` and `note` are as in `stream_options`.
file_evaluation evaluate(const saved_model& saved, const row_input& input, section settings,
                         const note_sink& note = {}, const evaluation_options& options = {});

/// The same for an open stream, which errors call `name`.
file_evaluation evaluate(const saved_model& saved, row_stream& stream, std::string_view name,
                         const evaluation_options& options);

std::string to_json(const file_evaluation& result);

}  // namespace troupe::internal
