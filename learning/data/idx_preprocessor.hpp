#pragma once

#include <memory>

#include "learning/base/shape.hpp"
#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

/// For images whose rows have this shape.
std::shared_ptr<preprocessor> make_idx_preprocessor(shape row_shape, reading_rules rules);

}  // namespace troupe::internal
