#include <map>
#include <utility>

#include "config/given_name.hpp"
#include "config/job.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

layer_spec read_layer(section options, std::size_t index) {
  options.has("name");
  options.has("inputs");
  // Reading from a copy keeps the values out of the layer's `canonical`.
  section wiring = options;
  auto name = read_given_name(wiring, fmt::format("{}_{}", excerpt(wiring.text("type")), index));
  if (!is_printable(name))
    throw wiring.refuse("name", "a name must not be empty or hold control characters");
  auto inputs = wiring.texts("inputs", std::vector<std::string>{});
  if (inputs.empty() && wiring.has("inputs"))
    throw wiring.refuse("inputs", "the list is empty; leave it out to read the previous layer");
  return {std::move(name), std::move(inputs), std::move(options)};
}

}  // namespace

model_spec read_model(section options) {
  std::vector<layer_spec> layers;
  std::map<std::string, std::string> path_by_name;
  for (auto& entry : options.children("layers")) {
    auto layer = read_layer(std::move(entry), layers.size());
    const auto [first, is_new] = path_by_name.emplace(layer.name, layer.options.path());
    if (!is_new)
      throw layer.options.refuse(
          "name", fmt::format("\"{}\" is already the name of {}", layer.name, first->second));
    layers.push_back(std::move(layer));
  }
  if (layers.empty())
    throw options.refuse("layers", "a model needs at least one layer");
  return {std::move(layers), std::move(options)};
}

}  // namespace troupe::internal
