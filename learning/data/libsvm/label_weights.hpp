#pragma once

#include <string>

#include "learning/data/text/label_map.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

/// What is known of a LIBSVM file before it is opened.
struct line_expectation {
  const label_map& labels;
  const std::string& comment;
  /// Whether every line needs a label.
  bool labelled = true;
  /// Whether training rows had weights.
  bool had_weights = false;
};

/// Whether a first word such as `1:2` is a label and its weight, as LightGBM and XGBoost write
/// them, and not the first feature of a line without a label. Decides by the file's first lines,
/// and reads none. Refuses a file of which either could be true.
bool finds_label_weights(text_file& file, const line_expectation& expected);

}  // namespace troupe::internal
