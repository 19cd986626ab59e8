#include "learning/layers/layer.hpp"

namespace troupe::internal {

std::vector<layer_type> layer_types() {
  return {built_in_layers().begin(), built_in_layers().end()};
}

}  // namespace troupe::internal
