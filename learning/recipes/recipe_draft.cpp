#include "learning/recipes/recipe_draft.hpp"

#include <algorithm>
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

/// Of a `linear` layer that lets the net learn a label such as a price as if it were standardized.
recipe_json keys_for_scale(label_scale scale) {
  const auto fixed_at = [](double value) {
    return recipe_json{{"init", constant_init(value)}, {"frozen", true}};
  };
  return {{"units", 1},
          {"parameters", {{"weight", fixed_at(scale.deviation)}, {"bias", fixed_at(scale.mean)}}}};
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
    const auto label = input.labels.empty() ? label_statistics{} : input.labels[heads.size()];
    const layer_names terms = write(suffix, static_cast<std::int64_t>(task.outputs));
    // An optimizer such as Adam would need thousands of steps to bring it to a rare label's.
    if (label.log_odds != 0)
      layers.start_bias_at(terms.front(), label.log_odds);
    const std::string head = layers.sum("out" + suffix, terms);
    heads.push_back(label.scale ? layers.add("in_units" + suffix, "linear", {head},
                                             keys_for_scale(*label.scale))
                                : head);
  }
}

void recipe_draft::add_linear_heads(const std::string& body) {
  add_heads([&](const std::string& suffix, std::int64_t outputs) {
    return layer_names{layers.linear("out" + suffix, body, outputs)};
  });
}

error recipe_draft::needs(std::string_view what, std::string_view advice) const {
  if (std::ranges::none_of(input.sources, &source::is_feature))
    advice = "this data's format has no such features, so use a table, or choose dcn_v2";
  return model.refuse("type", fmt::format("{} needs {}; {}", name, what, advice));
}

}  // namespace troupe::internal
