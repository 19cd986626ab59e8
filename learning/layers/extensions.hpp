#pragma once

#include <functional>
#include <string>

#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// Adds a `type` for jobs and models in this process. Any thread may call it. A taken name is
/// `bad_input`.
void register_layer_type(std::string name, std::function<layer_maker> make);

}  // namespace troupe::internal
