#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "config/names.hpp"
#include "learning/net/losses/in_batch_softmax.hpp"
#include "learning/recipes/recipe_draft.hpp"

namespace troupe::internal {
namespace {

namespace tower_keys {
constexpr list_form names{.or_single = true, .length = {.least = 1}, .distinct = true};
constexpr list_option query{"query",
                            "The features of who asks, such as a user. The first is its id, if it "
                            "has one.",
                            any_text, presence::required, names};
constexpr list_option item{"item", "The features of what is recommended. The first is its id.",
                           any_text, presence::required, names};
}  // namespace tower_keys

using tower_features = std::vector<const source*>;

error no_such_feature(const recipe_draft& draft, std::string_view key, const std::string& name) {
  std::vector<std::string_view> names;
  for (const source& offered : draft.input.sources) {
    if (offered.is_feature)
      names.emplace_back(offered.name);
  }
  if (names.empty())
    return draft.needs("features with names", "list them in data.features");
  return draft.model.refuse(key, fmt::format("data.features has no feature \"{}\"; {}",
                                             excerpt(name), suggest_name(name, names)));
}

tower_features read_tower(recipe_draft& draft, const list_option& key) {
  tower_features features;
  for (const std::string& name : draft.model.texts(key, std::vector<std::string>{})) {
    const source* const found = draft.features.feature(name);
    if (found == nullptr)
      throw no_such_feature(draft, key, name);
    if (std::ranges::count(features, found) > 0)
      throw draft.model.refuse(key, fmt::format("\"{}\" is listed twice; keep one", excerpt(name)));
    features.push_back(found);
  }
  if (features.empty()) {
    throw draft.model.refuse(
        key,
        fmt::format(R"({}; give the features of each tower, as in "query": ["user"], "item": )"
                    R"(["item"])",
                    draft.model.has(key) ? "the list is empty" : "this required key is missing"));
  }
  return features;
}

void require_item_id(const recipe_draft& draft, const source& id, const tower_features& query) {
  if (id.kind != source_kind::keys || std::ranges::count(draft.features.sequences(), &id) > 0) {
    throw draft.model.refuse(
        tower_keys::item, fmt::format("its first feature is the item's id, which \"{}\" cannot be; "
                                      "put a feature of type id first",
                                      excerpt(id.name)));
  }
  if (std::ranges::count(query, &id) > 0) {
    throw draft.model.refuse(
        tower_keys::query,
        fmt::format(R"(has "{0}", the very item that it is to find; remove it, or read another )"
                    R"(item from a column of its own, with "keys_of": "{0}")",
                    excerpt(id.name)));
  }
}

/// Returns its last layer, whose rows have `dim` values and a length of 1.
std::string add_tower(recipe_draft& draft, const std::string& name,
                      const tower_features& features) {
  layer_list& layers = draft.layers;
  layer_names parts;
  for (const source* each : features)
    parts.push_back(each->kind == source_kind::keys ? draft.features.embed(*each) : each->name);
  std::string row =
      parts.size() == 1 ? parts.front() : layers.add(name + "_features", "concat", parts);
  const std::vector<std::int64_t> widths = draft.options.hidden();
  const bool is_one_embedding = parts.size() == 1 && features.front()->kind == source_kind::keys &&
                                draft.features.dim_of(*features.front()) == draft.options.dim();
  if (!widths.empty() || !is_one_embedding) {
    row = layers.linear(name + "_out", layers.hidden(name + "_hidden", row, widths),
                        draft.options.dim());
  }
  return layers.add(name + "_tower", "normalize", {row});
}

void write_two_tower(recipe_draft& draft) {
  const tower_features query = read_tower(draft, tower_keys::query);
  const tower_features item = read_tower(draft, tower_keys::item);
  require_item_id(draft, *item.front(), query);
  const std::string query_tower = add_tower(draft, "query", query);
  const std::string item_tower = add_tower(draft, "item", item);
  draft.layers.add("pair", "concat", {query_tower, item_tower});
  draft.keys["loss"] = "in_batch_softmax";
  draft.keys["item_id"] = item.front()->name;
  draft.keys["temperature"] = temperature_option.read(draft.model);
}

}  // namespace

recipe_type two_tower_recipe() {
  return {.name = "two_tower",
          .description =
              "Retrieval: a vector for the query and one for the item, which are trained "
              "on positive pairs to have a high cosine.",
          .options = {tower_keys::query, tower_keys::item, temperature_option},
          .write = write_two_tower,
          // A row's cost grows with the batch.
          .most_batch_rows = 1024,
          .defaults = {.dim = 64, .hidden = {}, .dropout = 0, .batch_norm = false},
          .reads_labels = false,
          .rates = {.tables = 0.003, .table_decay = 0}};
}

}  // namespace troupe::internal
