#pragma once

#include <memory>
#include <span>

#include "learning/data/csv/columns.hpp"
#include "learning/data/preprocessor.hpp"
#include "learning/data/text/row_parser.hpp"

namespace troupe::internal {

/// Finds a column whose unknown values are mostly known ones in another spelling: with other
/// leading zeros, in another letter case, or in another notation.
std::unique_ptr<file_audit> make_spelling_audit(std::span<const column> categorical,
                                                key_lookup knows_key);

}  // namespace troupe::internal
