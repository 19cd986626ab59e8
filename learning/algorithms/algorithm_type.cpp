#include "learning/algorithms/algorithm_type.hpp"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "learning/base/choose_type.hpp"

namespace troupe::internal {

/// The first is the default.
static std::vector<algorithm_type> built_in_algorithms() {
  std::vector<algorithm_type> types;
  TROUPE_ADD_PART(types, back_propagation_type);
  TROUPE_ADD_PART(types, contrastive_divergence_type);
  return types;
}

namespace {

struct algorithm_registry {
  const std::vector<algorithm_type> built_in = built_in_algorithms();
  std::mutex mutex;
  /// Those, and then the program's own.
  std::vector<algorithm_type> types = built_in;
};

/// Made on first use, since a program may register its types before `main`.
algorithm_registry& known_algorithms() {
  static algorithm_registry registry;
  return registry;
}

constexpr selector_option algorithm_selector{
    "type", "The algorithm. Without train.algorithm, it is back_propagation.",
    [] { return parts_of(known_algorithms().built_in); }, optional_key, own_types::allowed};

algorithm_type choose_algorithm(section& options) {
  algorithm_registry& registry = known_algorithms();
  const std::lock_guard lock(registry.mutex);
  return options.keys().empty() ? registry.types.front()
                                : choose_type(options, algorithm_selector, registry.types);
}

}  // namespace

constinit const object_option algorithm_option =
    shared_as("algorithm", object_option{"algorithm",
                                         "How a worker turns its rows into gradients.",
                                         {algorithm_selector},
                                         optional_key});

error algorithm_request::refuse(std::string_view reason) const {
  return options.refuse(algorithm_selector, fmt::format("{} {}", name, reason));
}

graph for_algorithm(graph model, section options) {
  if (const auto freeze = choose_algorithm(options).freeze_untrained)
    freeze(model);
  return model;
}

bool algorithm_pushes_factors(section options) {
  return choose_algorithm(options).pushes_factors;
}

algorithm_spec read_algorithm(section options, const graph& model, const plan& layout,
                              job_identity& identity) {
  const algorithm_type type = choose_algorithm(options);
  algorithm_spec spec{type.read(options), type.list_step};
  options.finish();
  type.require_suitable({type.name, options, model, layout});
  // A job that names the default is the same job as one that names none.
  if (type.name != known_algorithms().built_in.front().name) {
    const nlohmann::json given = nlohmann::json::parse(options.canonical());
    for (const auto& member : given.items())
      identity[options.path_of(member.key())] = member.value().dump();
  }
  return spec;
}

void register_algorithm_type(algorithm_type type) {
  algorithm_registry& registry = known_algorithms();
  const std::lock_guard lock(registry.mutex);
  if (std::ranges::count(registry.types, type.name, &algorithm_type::name) > 0) {
    throw bad_input("cannot register the worker algorithm '{}': the name is taken; choose another",
                    type.name);
  }
  registry.types.push_back(std::move(type));
}

void require_loss_gradient(const algorithm_request& request) {
  const auto lacks_gradient = [](const model_head& head) { return head.loss->is_reconstruction(); };
  if (std::ranges::any_of(request.model.heads, lacks_gradient)) {
    throw bad_input(
        R"(model.loss: "reconstruction" has no gradient for {}; set train.algorithm.type to )"
        R"("contrastive_divergence", or train an autoencoder with the loss "mse" and model.target)",
        request.name);
  }
}

}  // namespace troupe::internal
