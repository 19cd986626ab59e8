#pragma once

#include "learning/data/scan/set_scanner.hpp"

namespace troupe::internal {

/// Checks the training files, and learns the classes of the labels of `format`, and the kind of
/// those that the job leaves open.
scanned_set scan_training_set(const file_set& set, set_scanner& scanner, row_format& format,
                              const lineage& origin);

}  // namespace troupe::internal
