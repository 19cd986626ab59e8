#include "learning/net/graph/layer_keys.hpp"

#include <algorithm>
#include <utility>

#include "config/job.hpp"
#include "learning/base/choose_type.hpp"
#include "learning/net/graph/placement_keys.hpp"

namespace troupe::internal {
namespace {

namespace layer_keys {
constexpr auto no_parameters =
    shared_as("no_tensors", parameters_option({}, "This layer has no dense tensors."));

std::vector<part_declaration> declare_types() {
  std::vector<part_declaration> parts;
  for (const layer_type& each : built_in_layers()) {
    option_list options = each.options;
    for (const option* declared : each.training_options)
      options.push_back(declared);
    options.push_back(each.parameters != nullptr ? each.parameters : &no_parameters);
    parts.push_back({each.name, each.description, options});
  }
  return parts;
}

constexpr selector_option type{"type", "What the layer computes.", declare_types,
                               presence::required, own_types::allowed};
constexpr choice_option one_phase{"", "", phase_words};
constexpr list_option phases{
    "phases",
    "When it runs. Otherwise it passes its input through. By default always.",
    one_phase,
    optional_key,
    {.or_single = true, .length = {.least = 1}, .distinct = true}};
}  // namespace layer_keys

void require_passing_through(const section& options, std::span<const layer_input> inputs,
                             const shape& output) {
  constexpr std::string_view rule = "outside its phases a layer passes its input through";
  if (inputs.size() != 1 || inputs.front().kind == source_kind::keys) {
    throw options.refuse(layer_keys::phases,
                         fmt::format("{}, so it must have one input, of numbers", rule));
  }
  if (inputs.front().row_shape != output) {
    throw options.refuse(
        layer_keys::phases,
        fmt::format("{}, so it must keep the shape, but this one turns {} into {}", rule,
                    format_shape(inputs.front().row_shape), format_shape(output)));
  }
}

}  // namespace

constinit const object_option layer_option{"layer",
                                           "One layer of the net.",
                                           {layer_keys::type, layer_wiring_keys, layer_keys::phases,
                                            placement_keys::partition, placement_keys::mesh}};

layer_type read_layer_type(section& options, std::span<const layer_type> types) {
  return choose_type(options, layer_keys::type, types);
}

std::optional<phase_set> read_phases(section& options, std::span<const layer_input> inputs,
                                     const shape& output) {
  if (!options.has(layer_keys::phases))
    return std::nullopt;
  phase_set listed{};
  for (section& item : options.items(layer_keys::phases)) {
    const auto index = layer_keys::one_phase.read_as<std::size_t>(item);
    if (std::exchange(listed.at(index), true))
      throw item.refuse("", fmt::format("\"{}\" is listed twice", phase_words.at(index)));
  }
  if (std::ranges::count(listed, true) == 0)
    throw options.refuse(layer_keys::phases, "list at least one of train, validation and test");
  if (std::ranges::count(listed, false) > 0)
    require_passing_through(options, inputs, output);
  return listed;
}

}  // namespace troupe::internal
