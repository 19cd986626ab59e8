#include "learning/layers/extensions.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "learning/layers/rbm.hpp"

namespace troupe::internal {
namespace {

struct layer_registry {
  layer_registry() : types(built_in_layers().begin(), built_in_layers().end()) {
    const std::string_view name = "rbm";
    types.insert(std::ranges::find_if(types, [&](const auto& type) { return type.name > name; }),
                 {name, make_rbm});
  }

  std::mutex lock;
  std::vector<layer_type> types;
  /// What the names of registered types view.
  std::deque<std::string> names;
};

/// Made on first use, since a program may register its types before `main`.
layer_registry& known_layers() {
  static layer_registry registry;
  return registry;
}

}  // namespace

std::vector<layer_type> layer_types() {
  layer_registry& registry = known_layers();
  const std::lock_guard guard(registry.lock);
  return registry.types;
}

void register_layer_type(std::string name, std::function<layer_maker> make) {
  layer_registry& registry = known_layers();
  const std::lock_guard guard(registry.lock);
  if (std::ranges::count(registry.types, name, &layer_type::name) > 0)
    throw bad_input("cannot register the layer '{}': the name is taken; choose another", name);
  registry.types.push_back({registry.names.emplace_back(std::move(name)), std::move(make)});
}

}  // namespace troupe::internal
