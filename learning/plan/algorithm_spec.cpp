#include "learning/plan/algorithm_spec.hpp"

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "learning/base/choose_type.hpp"

namespace troupe::internal {
namespace {

constexpr std::int64_t most_gibbs_steps = 100'000;

struct algorithm_type {
  std::string name;
  algorithm_kind kind = algorithm_kind::registered;
  algorithm_maker make;
};

struct algorithm_registry {
  std::mutex lock;
  std::vector<algorithm_type> types{
      {"back_propagation", algorithm_kind::back_propagation},
      {"contrastive_divergence", algorithm_kind::contrastive_divergence},
  };
};

/// Made on first use, since a program may register its types before `main`.
algorithm_registry& known_algorithms() {
  static algorithm_registry registry;
  return registry;
}

algorithm_type choose_algorithm(section& options) {
  algorithm_registry& registry = known_algorithms();
  const std::lock_guard guard(registry.lock);
  return options.keys().empty() ? registry.types.front()
                                : choose_type(options, "type", registry.types);
}

/// All but back-propagation run the whole net on each Worker, and exchange only dense gradients.
void require_whole_dense_net(const section& options, const std::string& type, const graph& model,
                             const plan& layout) {
  if (!model.tables.empty()) {
    throw options.refuse("type", fmt::format("{} cannot run a layer with a table, such as '{}'; "
                                             "remove that layer, or use back_propagation",
                                             type, model.tables.front().name));
  }
  if (!layout.partitioning.empty()) {
    throw options.refuse(
        "type", fmt::format("{} needs the whole model on each worker; remove the layers' partition "
                            "and mesh keys and leave cluster.mesh one data axis, or use "
                            "back_propagation",
                            type));
  }
}

void require_last_rbm(const section& options, const graph& model) {
  const graph_layer& last = model.layers.back();
  if (last.type != "rbm") {
    throw options.refuse("type",
                         fmt::format("contrastive_divergence trains the last layer, which "
                                     "must be an rbm, but '{}' is a {}; end the model there",
                                     last.name, last.type));
  }
  const auto is_tied_to_last = [&](const graph_layer& node) {
    return std::ranges::any_of(node.uses, [&](const parameter_use& use) {
      return (&model.layers[model.parameters[use.parameter].layer] == &last) != (&node == &last);
    });
  };
  if (std::ranges::any_of(model.layers, is_tied_to_last) ||
      std::ranges::count(last.phases, false) > 0) {
    throw options.refuse(
        "type", fmt::format("contrastive_divergence trains '{}' alone and always, so "
                            "remove its phases, and any share_from that ties it to another layer",
                            last.name));
  }
  if (!model.loss->is_reconstruction())
    throw bad_input(R"(model.loss: contrastive_divergence needs the loss "reconstruction")");
}

void require_no_batch_sums(const section& options, const std::string& type, const graph& model) {
  for (const graph_layer& node : model.layers) {
    if (node.traits.forward_sums + node.traits.backward_sums > 0) {
      throw options.refuse(
          "type", fmt::format("{} cannot train '{}', a {}, which needs sums over all workers' "
                              "rows; use layer_norm, or back_propagation",
                              type, node.name, node.type));
    }
  }
}

}  // namespace

graph for_algorithm(graph model, section options) {
  if (choose_algorithm(options).kind == algorithm_kind::contrastive_divergence) {
    for (parameter& tensor : model.parameters)
      tensor.settings.frozen |= tensor.layer + 1 < model.layers.size();
  }
  return model;
}

algorithm_spec read_algorithm(section options, const graph& model, const plan& layout,
                              job_identity& identity) {
  const algorithm_type type = choose_algorithm(options);
  algorithm_spec spec{type.kind, type.name};
  if (type.kind == algorithm_kind::contrastive_divergence) {
    spec.gibbs_steps = options.integer("k", {1, most_gibbs_steps}, 1);
  } else if (type.kind == algorithm_kind::registered) {
    type.make(options);
    spec.make = [make = type.make, options] {
      section own = options;
      return make(own);
    };
  }
  options.finish();

  if (type.kind != algorithm_kind::contrastive_divergence && model.loss->is_reconstruction()) {
    throw bad_input(
        R"(model.loss: "reconstruction" has no gradient for {}; set train.algorithm.type to )"
        R"("contrastive_divergence", or train an autoencoder with the loss "mse" and model.target)",
        type.name);
  }
  if (type.kind == algorithm_kind::back_propagation)
    return spec;
  require_whole_dense_net(options, type.name, model, layout);
  if (type.kind == algorithm_kind::contrastive_divergence)
    require_last_rbm(options, model);
  else
    require_no_batch_sums(options, type.name, model);
  const nlohmann::json given = nlohmann::json::parse(options.canonical());
  for (const auto& member : given.items())
    identity[options.path_of(member.key())] = member.value().dump();
  return spec;
}

void register_algorithm_type(std::string name, algorithm_maker make) {
  algorithm_registry& registry = known_algorithms();
  const std::lock_guard guard(registry.lock);
  if (std::ranges::count(registry.types, name, &algorithm_type::name) > 0) {
    throw bad_input("cannot register the worker algorithm '{}': the name is taken; choose another",
                    name);
  }
  registry.types.push_back({std::move(name), algorithm_kind::registered, std::move(make)});
}

}  // namespace troupe::internal
