#include "learning/recipes/layer_list.hpp"

#include <fmt/format.h>

#include <utility>

#include "config/names.hpp"

namespace troupe::internal {

layer_list::layer_list(std::span<const source> sources, recipe_options& options)
    : options_(&options) {
  for (const source& offered : sources)
    taken_.insert(offered.name);
}

std::string layer_list::free_name(std::string wanted) const {
  while (taken_.contains(wanted))
    wanted += '_';
  return wanted;
}

std::string layer_list::add(const std::string& name, std::string_view type,
                            const layer_names& inputs, const recipe_json& keys) {
  return add_exactly(free_name(name), type, inputs, keys);
}

std::string layer_list::add_exactly(const std::string& name, std::string_view type,
                                    const layer_names& inputs, const recipe_json& keys) {
  recipe_json layer{{"name", name}, {"type", type}, {"inputs", inputs}};
  layer.update(keys);
  layers_.push_back(std::move(layer));
  taken_.insert(name);
  return name;
}

std::string layer_list::linear(const std::string& name, const std::string& input,
                               std::int64_t units, bool has_bias) {
  recipe_json keys{{"units", units}};
  if (!has_bias)
    keys["bias"] = false;
  keys["parameters"] = xavier_weights();
  return add(name, "linear", {input}, keys);
}

std::string layer_list::hidden(const std::string& prefix, std::string input,
                               std::span<const std::int64_t> widths) {
  for (std::size_t index = 0; index < widths.size(); ++index) {
    const std::string name = fmt::format("{}{}", prefix, index + 1);
    input = linear(name, input, widths[index]);
    if (options_->batch_norm())
      input = add(name_after(name, "norm"), "batch_norm", {input});
    input = add(name_after(name, "relu"), "relu", {input});
    if (const double probability = options_->dropout(); probability > 0)
      input = add(name_after(name, "dropout"), "dropout", {input}, {{"p", probability}});
  }
  return input;
}

std::string layer_list::sum(const std::string& name, const layer_names& terms) {
  return terms.size() == 1 ? terms.front() : add(name, "add", terms);
}

void layer_list::start_bias_at(const std::string& layer, double value) {
  for (recipe_json& each : layers_) {
    if (each["name"] == layer)
      each["parameters"]["bias"]["init"] = constant_init(value);
  }
}

std::string printable_name(std::string_view name) {
  return is_printable(name) ? std::string(name) : excerpt(name);
}

std::string name_after(std::string_view feature, std::string_view role) {
  return fmt::format("{}_{}", printable_name(feature), role);
}

recipe_json xavier_weights() {
  recipe_json parameters;
  parameters["weight"]["init"] = "xavier_normal";
  return parameters;
}

recipe_json constant_init(double value) {
  return {{"type", "constant"}, {"value", value}};
}

}  // namespace troupe::internal
