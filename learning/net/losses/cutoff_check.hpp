#pragma once

#include <span>
#include <string_view>

#include "learning/net/losses/head.hpp"

namespace troupe::internal {

/// For a K that the user has asked for, by `key`: refuses it unless the rows have groups, and some
/// head has a metric that takes it.
void require_use_for_cutoffs(std::span<const model_head> heads, bool has_groups,
                             std::string_view key);

}  // namespace troupe::internal
