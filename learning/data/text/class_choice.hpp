#pragma once

#include <vector>

#include "learning/data/batch.hpp"
#include "learning/data/reading_rules.hpp"
#include "learning/data/text/label.hpp"

namespace troupe::internal {

/// Which labels of the training rows become classes, in the order of their numbers. For `binary`
/// they are at most two. If `one_sort`, they are all numbers or all texts, whichever most rows
/// have.
std::vector<label> choose_classes(const label_counts& counts, label_kind kind, reading_rules rules,
                                  bool one_sort);

}  // namespace troupe::internal
