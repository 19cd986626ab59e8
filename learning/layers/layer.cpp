#include "learning/layers/layer.hpp"

#include <cmath>

namespace troupe::internal {

const layer_input& only_input(const section& options, std::span<const layer_input> inputs) {
  if (inputs.size() != 1)
    throw options.refuse("inputs", fmt::format("this layer takes 1 input, not {}", inputs.size()));
  return inputs.front();
}

const layer_input& only_keys(const section& options, std::span<const layer_input> inputs) {
  const layer_input& input = only_input(options, inputs);
  if (input.kind != source_kind::keys) {
    throw options.refuse(
        "inputs", fmt::format("this layer looks keys up in a table, but '{}' gives numbers; name a "
                              "source of keys, 'categorical' or 'features', or use a linear layer",
                              input.name));
  }
  return input;
}

layer_table read_table(section& options, std::size_t dim, float deviation) {
  // The default stays out of the canonical text, which released models and identities hold.
  const auto read = [&](section& from) {
    return static_cast<float>(from.number("init_std", {0, 1e30}, deviation));
  };
  options.has("init_std");
  section unrecorded = options;
  return {dim, read(unrecorded) == deviation ? deviation : read(options)};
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
