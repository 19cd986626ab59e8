#pragma once

#include <string_view>
#include <vector>

#include "learning/store/any_path.hpp"

namespace troupe::internal {

/// The objects that the name, folder or glob in `pattern` stands for, by the rules for files and in
/// the order that files of the same names would have.
std::vector<object_info> matching_objects(const object_store& store, std::string_view pattern);

}  // namespace troupe::internal
