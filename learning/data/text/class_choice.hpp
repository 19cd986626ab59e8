#pragma once

#include <vector>

#include "learning/data/batch.hpp"
#include "learning/data/reading_rules.hpp"
#include "learning/data/text/label.hpp"

namespace troupe::internal {

/// What labels that no loss was given for are: binary if they have two values at most, classes if
/// they are more texts, and otherwise numbers. A stray text among numbers is no value, nor the
/// reverse.
label_kind choose_kind(const label_counts& counts);

/// Which labels of the training rows become classes, in the order of their numbers. For `binary`
/// they are at most two. If `one_sort`, they are all numbers or all texts, whichever most rows
/// have.
std::vector<label> choose_classes(const label_counts& counts, label_kind kind, reading_rules rules,
                                  bool one_sort);

}  // namespace troupe::internal
