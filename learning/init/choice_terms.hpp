#pragma once

#include <string>

namespace troupe::internal {

/// What a caller has settled already, such as an estimator that was given its rows and labels.
struct choice_terms {
  /// If not empty, the label has this loss and is taken as it is: only an empty cell lacks one. A
  /// table is then not refused because none of its columns seems to be of use.
  std::string loss;
  /// Whether columns are read even if they seem useless, or seem to give the label away.
  bool keeps_columns = false;
};

}  // namespace troupe::internal
