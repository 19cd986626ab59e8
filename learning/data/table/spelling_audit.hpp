#pragma once

#include <memory>

#include "learning/data/features/feature_set.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Finds a column whose unknown values are mostly known ones in another spelling: with other
/// leading zeros, in another letter case, or in another notation.
std::unique_ptr<file_audit> make_spelling_audit(const feature_set& features, key_lookup knows_key);

}  // namespace troupe::internal
