#include <map>
#include <utility>

#include "config/given_name.hpp"
#include "config/job.hpp"
#include "config/names.hpp"
#include "config/nested_option.hpp"

namespace troupe::internal {
namespace {

namespace wiring_keys {
constexpr text_option name{"name",
                           "Unique. Its tensors are saved as NAME.weight and so on. By default its "
                           "type and index, as in relu_2.",
                           optional_key};
constexpr list_option inputs{
    "inputs",
    "The layers or sources that it reads. By default the previous layer, or the only source.",
    any_text,
    optional_key,
    {.or_single = true, .length = {.least = 1}}};
}  // namespace wiring_keys

constexpr deferred_option one_layer{"layer", ""};

layer_spec read_layer(section options, std::size_t index) {
  options.has(wiring_keys::name);
  options.has(wiring_keys::inputs);
  // Reading from a copy keeps the values out of the layer's `canonical`.
  section wiring = options;
  auto name = read_given_name(wiring, wiring_keys::name,
                              fmt::format("{}_{}", excerpt(wiring.text("type")), index));
  if (!is_printable(name))
    throw wiring.refuse(wiring_keys::name, "a name must not be empty or hold control characters");
  auto inputs = wiring.texts(wiring_keys::inputs, std::vector<std::string>{});
  if (inputs.empty() && wiring.has(wiring_keys::inputs))
    throw wiring.refuse(wiring_keys::inputs,
                        "the list is empty; leave it out to read the previous layer");
  return {std::move(name), std::move(inputs), std::move(options)};
}

/// Asking a copy keeps either key from being declared beside the other.
bool is_ready_made(section copy) {
  const bool has_layers = copy.has(layers_option);
  if (copy.has("type") && has_layers)
    throw copy.refuse(layers_option, R"("type" stands in place of layers; keep one of them)");
  const std::vector<std::string> given = copy.keys();
  const std::vector<std::string_view> keys(given.begin(), given.end());
  // Where `layers` is misspelt, reading it says so.
  if (has_layers || (!copy.has("type") && nearest_name(layers_option, keys)))
    return false;
  if (!nearest_name("type", keys)) {
    throw copy.refuse(layers_option, R"(this required key is missing; list the layers, or name a )"
                                     R"(ready-made model, as in "type": "dcn_v2")");
  }
  copy.require("type");
  return true;
}

}  // namespace

constinit const option_group layer_wiring_keys{wiring_keys::name, wiring_keys::inputs};

constinit const list_option layers_option{"layers",
                                          "The net's layers. The last feeds the loss.",
                                          one_layer,
                                          presence::required,
                                          {.length = {.least = 1}}};

model_spec read_model(section options) {
  if (is_ready_made(options))
    return {{}, std::move(options)};
  std::vector<layer_spec> layers;
  std::map<std::string, std::string> path_by_name;
  for (auto& entry : options.children(layers_option)) {
    auto layer = read_layer(std::move(entry), layers.size());
    const auto [first, is_new] = path_by_name.emplace(layer.name, layer.options.path());
    if (!is_new)
      throw layer.options.refuse(wiring_keys::name, fmt::format("\"{}\" is already the name of {}",
                                                                layer.name, first->second));
    layers.push_back(std::move(layer));
  }
  if (layers.empty())
    throw options.refuse(layers_option, "a model needs at least one layer");
  return {std::move(layers), std::move(options)};
}

}  // namespace troupe::internal
