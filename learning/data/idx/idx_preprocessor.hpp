#pragma once

#include <memory>
#include <string_view>

#include "learning/base/shape.hpp"
#include "learning/data/preprocessor.hpp"

namespace troupe::internal {

inline constexpr std::string_view idx_format_name = "idx";

/// For images whose rows have this shape.
std::shared_ptr<preprocessor> make_idx_preprocessor(shape row_shape, reading_rules rules);

/// As `data_format::load`.
std::shared_ptr<preprocessor> load_idx_preprocessor(section& saved, reading_rules rules);

}  // namespace troupe::internal
