#include "learning/net/graph/wiring.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace troupe::internal {
namespace {

/// A layer's links to others, by their places in the model's list.
struct links {
  std::vector<std::string> input_names;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> readers;
};

template <class Named>
std::string names_of(const Named& items) {
  std::string text;
  for (const auto& item : items)
    text += (text.empty() ? "" : ", ") + item.name;
  return text;
}

std::vector<std::string> input_names(const model_spec& model, std::size_t index,
                                     std::span<const source> sources) {
  const layer_spec& spec = model.layers[index];
  if (!spec.inputs.empty())
    return spec.inputs;
  if (index > 0)
    return {model.layers[index - 1].name};
  if (sources.size() != 1) {
    throw spec.options.refuse("inputs",
                              fmt::format("the first layer must name its input, since the data has "
                                          "{} sources: {}",
                                          sources.size(), names_of(sources)));
  }
  return {sources.front().name};
}

std::vector<links> link_layers(const model_spec& model, std::span<const source> sources) {
  const auto is_source = [&](const std::string& name) {
    return std::any_of(sources.begin(), sources.end(),
                       [&](const source& offered) { return offered.name == name; });
  };
  std::map<std::string, std::size_t> places;
  for (const layer_spec& spec : model.layers) {
    if (is_source(spec.name) || !places.emplace(spec.name, places.size()).second) {
      throw spec.options.refuse(
          "name", fmt::format("'{}' already names a data source or another layer", spec.name));
    }
  }
  std::vector<links> layers(model.layers.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    layers[index].input_names = input_names(model, index, sources);
    for (const std::string& name : layers[index].input_names) {
      if (const auto found = places.find(name); found != places.end()) {
        layers[index].inputs.push_back(found->second);
        layers[found->second].readers.push_back(index);
      } else if (!is_source(name)) {
        throw model.layers[index].options.refuse(
            "inputs", fmt::format("'{}' is neither a data source ({}) nor a layer ({})", name,
                                  names_of(sources), names_of(model.layers)));
      }
    }
  }
  return layers;
}

/// Each layer that still waits has an input that does too, so following those leads into a cycle.
error cycle_error(const model_spec& model, const std::vector<links>& layers,
                  const std::vector<std::size_t>& awaited) {
  const auto waits = [&](std::size_t index) { return awaited[index] > 0; };
  const auto next = [&](std::size_t index) {
    return *std::find_if(layers[index].inputs.begin(), layers[index].inputs.end(), waits);
  };
  std::size_t start = 0;
  while (!waits(start))
    ++start;
  for (std::set<std::size_t> seen; seen.insert(start).second;)
    start = next(start);

  std::string text = fmt::format("'{}' reads", model.layers[start].name);
  for (std::size_t index = next(start); index != start; index = next(index))
    text += fmt::format(" '{}', which reads", model.layers[index].name);
  return model.layers[start].options.refuse(
      "inputs", fmt::format("the layers form a cycle: {} '{}'", text, model.layers[start].name));
}

/// The layers that the heads read. One that names none reads the last of those that are `unread`.
std::vector<std::string> scored_layers(const model_spec& model, std::span<const head_spec> heads,
                                       const std::vector<std::size_t>& unread) {
  if (heads.size() == 1 && heads.front().layer.empty())
    return {model.layers[unread.back()].name};
  std::vector<std::string> names;
  for (const head_spec& head : heads) {
    if (std::ranges::count(model.layers, head.layer, &layer_spec::name) == 0) {
      throw head.options.refuse("", fmt::format("its loss reads '{}', which is not a layer ({})",
                                                head.layer, names_of(model.layers)));
    }
    names.push_back(head.layer);
  }
  return names;
}

void refuse_unused(const model_spec& model, std::span<const head_spec> heads,
                   const std::vector<links>& layers) {
  std::vector<std::size_t> unread;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    if (layers[index].readers.empty())
      unread.push_back(index);
  }
  const std::vector<std::string> scored = scored_layers(model, heads, unread);
  for (const std::size_t index : unread) {
    const layer_spec& spec = model.layers[index];
    if (std::ranges::count(scored, spec.name) == 0) {
      throw spec.options.refuse(
          "", fmt::format("nothing reads '{}', and the loss reads only '{}'; remove it, or name it "
                          "in another layer's inputs",
                          spec.name, fmt::join(scored, "', '")));
    }
  }
}

}  // namespace

std::vector<wired_layer> wire_layers(const model_spec& model, std::span<const head_spec> heads,
                                     std::span<const source> sources) {
  if (model.layers.empty())
    throw model.options.refuse("layers", "a model needs at least one layer");
  const std::vector<links> layers = link_layers(model, sources);

  std::vector<std::size_t> awaited(layers.size());
  std::set<std::size_t> ready;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    awaited[index] = layers[index].inputs.size();
    if (awaited[index] == 0)
      ready.insert(index);
  }
  std::vector<wired_layer> order;
  while (!ready.empty()) {
    const std::size_t index = ready.extract(ready.begin()).value();
    order.push_back({index, layers[index].input_names});
    for (const std::size_t reader : layers[index].readers) {
      if (--awaited[reader] == 0)
        ready.insert(reader);
    }
  }
  if (order.size() < layers.size())
    throw cycle_error(model, layers, awaited);
  refuse_unused(model, heads, layers);
  return order;
}

}  // namespace troupe::internal
