#pragma once

#include <memory>
#include <span>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// It reads no option, so a graph can also use it to join the parts of another layer.
std::unique_ptr<layer> make_concat(section& options, std::span<const layer_input> inputs);

}  // namespace troupe::internal
