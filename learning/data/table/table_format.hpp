#pragma once

#include <string_view>

#include "learning/data/formats.hpp"

namespace troupe::internal {

/// A value of `data.format` whose files are tables. All of them have the same keys, and give the
/// same models.
data_format table_data_format(std::string_view name, std::string_view description);

}  // namespace troupe::internal
