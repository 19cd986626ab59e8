#include "learning/recipes/recipe.hpp"

#include "config/plain_text.hpp"
#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

/// With a space after each comma, and nothing that a terminal would act on.
std::string on_one_line(const recipe_json& value) {
  const auto print = [&](bool as_ascii) {
    std::string line;
    // A line break within a string is escaped, so these are all the printer's own.
    for (const char byte : value.dump(0, ' ', as_ascii, recipe_json::error_handler_t::replace)) {
      if (byte != '\n')
        line += byte;
      else if (line.back() == ',')
        line += ' ';
    }
    return line;
  };
  std::string line = print(false);
  return plain_text(line) == line ? line : print(true);
}

std::string format_model(const recipe_draft& draft) {
  std::vector<std::string> layers;
  for (const recipe_json& layer : draft.layers.json())
    layers.push_back(on_one_line(layer));
  std::string text = fmt::format("{{\n  \"layers\": [\n    {}\n  ]", fmt::join(layers, ",\n    "));
  for (const auto& member : draft.keys.items())
    text += fmt::format(",\n  \"{}\": {}", member.key(), on_one_line(member.value()));
  return text + "\n}";
}

}  // namespace

expanded_recipe expand_recipe(section model, const recipe_input& input) {
  const recipe_type type = choose_recipe(model);
  recipe_draft draft(model, type, input);
  type.write(draft);
  if (type.reads_labels)
    draft.keys.update(recipe_json::parse(tasks_json(input.tasks, draft.heads)));
  model.finish();
  expanded_recipe expanded{format_model(draft)};
  for (const std::string_view key : draft.options.unused()) {
    expanded.notes.push_back(
        fmt::format("{} does nothing in this {} model, which has no layer for it",
                    model.path_of(key), type.name));
  }
  return expanded;
}

}  // namespace troupe::internal
