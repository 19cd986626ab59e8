#include "learning/layers/layer.hpp"

#include <cmath>

namespace troupe::internal {

const layer_input& only_input(const section& options, std::span<const layer_input> inputs) {
  if (inputs.size() != 1)
    throw options.refuse("inputs", fmt::format("this layer takes 1 input, not {}", inputs.size()));
  return inputs.front();
}

std::vector<layer_parameter> weight_and_bias(const shape& weight, bool has_bias) {
  double fan_in = 1;
  for (std::size_t axis = 1; axis < weight.size(); ++axis)
    fan_in *= static_cast<double>(weight[axis]);
  const auto bound = static_cast<float>(1 / std::sqrt(fan_in));
  std::vector<layer_parameter> parameters{{"weight", weight, bound}};
  if (has_bias)
    parameters.push_back({"bias", {weight.front()}, bound});
  return parameters;
}

}  // namespace troupe::internal
