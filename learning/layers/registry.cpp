#include <algorithm>
#include <deque>
#include <mutex>

#include "config/part.hpp"
#include "learning/layers/layer.hpp"

namespace troupe::internal {

/// Each function is defined in the file of its layer's name, or in curves.cpp or concat.cpp.
static std::vector<layer_type> list_layers() {
  std::vector<layer_type> types;
  TROUPE_ADD_PART(types, add_layer_type);
  TROUPE_ADD_PART(types, attention_pooling_layer_type);
  TROUPE_ADD_PART(types, avg_pool_layer_type);
  TROUPE_ADD_PART(types, batch_norm_layer_type);
  TROUPE_ADD_PART(types, concat_layer_type);
  TROUPE_ADD_PART(types, conv2d_layer_type);
  TROUPE_ADD_PART(types, cross_layer_type);
  TROUPE_ADD_PART(types, dot_interaction_layer_type);
  TROUPE_ADD_PART(types, dropout_layer_type);
  TROUPE_ADD_PART(types, embedding_layer_type);
  TROUPE_ADD_PART(types, flatten_layer_type);
  TROUPE_ADD_PART(types, fm_layer_type);
  TROUPE_ADD_PART(types, gelu_layer_type);
  TROUPE_ADD_PART(types, layer_norm_layer_type);
  TROUPE_ADD_PART(types, linear_layer_type);
  TROUPE_ADD_PART(types, lrn_layer_type);
  TROUPE_ADD_PART(types, max_pool_layer_type);
  TROUPE_ADD_PART(types, mixture_layer_type);
  TROUPE_ADD_PART(types, multiply_layer_type);
  TROUPE_ADD_PART(types, normalize_layer_type);
  TROUPE_ADD_PART(types, rbm_layer_type);
  TROUPE_ADD_PART(types, relu_layer_type);
  TROUPE_ADD_PART(types, scaled_tanh_layer_type);
  TROUPE_ADD_PART(types, sigmoid_layer_type);
  TROUPE_ADD_PART(types, softmax_layer_type);
  TROUPE_ADD_PART(types, sparse_linear_layer_type);
  TROUPE_ADD_PART(types, stack_layer_type);
  TROUPE_ADD_PART(types, tanh_layer_type);
  return types;
}

std::span<const layer_type> built_in_layers() {
  static const std::vector<layer_type> all = list_layers();
  return all;
}

namespace {

struct layer_registry {
  std::mutex lock;
  std::vector<layer_type> types = list_layers();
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
  registry.types.push_back(
      {.name = registry.names.emplace_back(std::move(name)), .make = std::move(make)});
}

}  // namespace troupe::internal
