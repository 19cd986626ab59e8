#include "learning/net/graph/stored_defaults.hpp"

#include <nlohmann/json.hpp>

#include "learning/layers/layer.hpp"
#include "learning/optimizers/optimizer.hpp"
#include "learning/tables/table_settings.hpp"

namespace troupe::internal {
namespace {

/// Empty for a type that a program has registered, which declares no options.
template <class Registry>
nlohmann::json defaults_of_type(const Registry& types, const nlohmann::json& name) {
  for (const auto& type : types) {
    if (name == std::string(type.name))
      return nlohmann::json::parse(defaults_of(type.options));
  }
  return nlohmann::json::object();
}

/// A damaged value is left as it is, and then differs from the job's.
nlohmann::json parse_stored(const std::string& text) {
  return nlohmann::json::parse(text, nullptr, false);
}

/// For an object with an entry for each member, such as `train.optimizer.type`. Returns whether
/// there is such an object.
template <class Registry>
bool fill_members(job_identity& stored, const std::string& object, const Registry& types) {
  const auto type = stored.find(object + ".type");
  if (type == stored.end())
    return false;
  const nlohmann::json defaults = defaults_of_type(types, parse_stored(type->second));
  for (const auto& member : defaults.items())
    stored.try_emplace(fmt::format("{}.{}", object, member.key()), member.value().dump());
  return true;
}

/// A table's own optimizer is one entry, which holds its whole object.
void fill_table_optimizer(std::string& text) {
  const nlohmann::json given = parse_stored(text);
  if (!given.contains("type"))
    return;
  nlohmann::json filled = defaults_of_type(built_in_optimizers(), given.at("type"));
  filled.update(given);
  if (filled != given)
    text = filled.dump();
}

}  // namespace

job_identity with_defaults(job_identity stored) {
  std::size_t layer = 0;
  while (fill_members(stored, fmt::format("model.layers[{}]", layer), built_in_layers()))
    ++layer;
  fill_members(stored, "train.optimizer", built_in_optimizers());
  for (auto& [key, text] : stored) {
    if (key.starts_with(table_optimizer_entry))
      fill_table_optimizer(text);
  }
  return stored;
}

}  // namespace troupe::internal
