#include "learning/recipes/recipe_draft.hpp"

#include <set>

namespace troupe::internal {
namespace {

/// If all features of keys have one `dim` of their own, that is the default.
recipe_settings defaults_for(const recipe_type& type, std::span<const source> sources) {
  std::set<std::uint32_t> dims;
  for (const source& offered : sources) {
    for (const source_part& part : offered.parts) {
      if (offered.kind == source_kind::keys)
        dims.insert(part.dim);
    }
  }
  recipe_settings defaults = type.defaults;
  if (dims.size() == 1 && !dims.contains(0))
    defaults.dim = *dims.begin();
  return defaults;
}

}  // namespace

recipe_draft::recipe_draft(section& job_model, const recipe_type& type, const recipe_input& given)
    : model(job_model),
      name(type.name),
      input(given),
      options(model, defaults_for(type, input.sources)),
      layers(input.sources, options),
      features(input.sources, options, layers, input.optimizer, input.table_optimizer) {}

void recipe_draft::add_heads(const head_writer& write) {
  for (const model_task& task : input.tasks) {
    const std::string suffix = input.tasks.size() == 1 ? "" : "_" + printable_name(task.name);
    heads.push_back(
        layers.sum("out" + suffix, write(suffix, static_cast<std::int64_t>(task.outputs))));
  }
}

void recipe_draft::add_linear_heads(const std::string& body) {
  add_heads([&](const std::string& suffix, std::int64_t outputs) {
    return layer_names{layers.linear("out" + suffix, body, outputs)};
  });
}

error recipe_draft::needs(std::string_view what) const {
  return model.refuse("type", fmt::format("{} needs {}", name, what));
}

}  // namespace troupe::internal
