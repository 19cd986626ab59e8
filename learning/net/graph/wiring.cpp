#include "learning/net/graph/wiring.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "config/names.hpp"
#include "learning/net/graph/feature_names.hpp"

namespace troupe::internal {
namespace {

/// A layer's links to others, by their places in the model's list.
struct links {
  std::vector<std::string> input_names;
  std::vector<std::optional<std::size_t>> sources;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> readers;
  /// Later layers that have the name of a feature which it reads.
  std::vector<std::size_t> namesakes;
};

template <class Named>
std::string names_of(const Named& items) {
  std::string text;
  for (const auto& item : items)
    text += (text.empty() ? "" : ", ") + item.name;
  return text;
}

/// Finds what each input of each layer names.
class layer_linker {
 public:
  layer_linker(const model_spec& model, std::span<const source> sources)
      : model_(model),
        sources_(sources),
        plain_(without_features(sources)),
        layers_(model.layers.size()) {
    for (const layer_spec& spec : model.layers) {
      if (std::ranges::count(plain_, spec.name, &source::name) > 0 ||
          !places_.emplace(spec.name, places_.size()).second) {
        throw spec.options.refuse(
            "name", fmt::format("'{}' already names a data source or another layer", spec.name));
      }
    }
  }

  std::vector<links> link() {
    for (std::size_t index = 0; index < layers_.size(); ++index)
      layers_[index].input_names = input_names(index);
    for (std::size_t index = 0; index < layers_.size(); ++index) {
      for (const std::string& name : layers_[index].input_names)
        layers_[index].sources.push_back(link_input(index, name));
    }
    return std::move(layers_);
  }

 private:
  std::vector<std::string> input_names(std::size_t index) const {
    const layer_spec& spec = model_.layers[index];
    if (!spec.inputs.empty())
      return spec.inputs;
    if (index > 0)
      return {model_.layers[index - 1].name};
    const std::span<const source> offered = plain_.empty() ? sources_ : plain_;
    if (offered.size() != 1) {
      throw spec.options.refuse(
          "inputs", fmt::format("the first layer must name its input, since the data has "
                                "{} sources: {}",
                                offered.size(), names_of(offered)));
    }
    return {offered.front().name};
  }

  std::optional<std::size_t> link_input(std::size_t index, const std::string& name) {
    const auto found = places_.find(name);
    if (found == places_.end())
      return source_named(index, name);
    // Layers may be listed in any order, so one that makes sense as it stands hides the feature.
    if (found->second >= index && depends_on_own_name(found->second)) {
      if (const auto feature = feature_named(name)) {
        layers_[index].namesakes.push_back(found->second);
        return feature;
      }
    }
    layers_[index].inputs.push_back(found->second);
    layers_[found->second].readers.push_back(index);
    return std::nullopt;
  }

  std::size_t source_named(std::size_t index, const std::string& name) {
    if (const auto plain = std::ranges::find(plain_, name, &source::name); plain != plain_.end())
      return plain - plain_.begin();
    if (const auto feature = feature_named(name))
      return *feature;
    std::vector<std::string_view> features;
    for (const source& offered : sources_.subspan(plain_.size()))
      features.emplace_back(offered.name);
    std::string reason = fmt::format("'{}' is neither a data source ({}) nor a layer ({})", name,
                                     names_of(plain_), names_of(model_.layers));
    if (!features.empty())
      reason += ", nor a feature";
    if (const auto nearest = nearest_name(name, features))
      reason += fmt::format("; did you mean \"{}\"?", excerpt(*nearest));
    throw model_.layers[index].options.refuse("inputs", reason);
  }

  std::optional<std::size_t> feature_named(const std::string& name) {
    if (features_.empty()) {
      for (std::size_t index = plain_.size(); index < sources_.size(); ++index)
        features_.emplace(folded_feature(sources_[index].name), index);
    }
    const auto found = features_.find(folded_feature(name));
    return found == features_.end() ? std::nullopt : std::optional{found->second};
  }

  bool depends_on_own_name(std::size_t index) const {
    std::set<std::size_t> seen;
    for (std::vector<std::size_t> open{index}; !open.empty();) {
      const links& next = layers_[open.back()];
      open.pop_back();
      for (const std::string& name : next.input_names) {
        if (const auto found = places_.find(name);
            found != places_.end() && seen.insert(found->second).second)
          open.push_back(found->second);
      }
    }
    return seen.contains(index);
  }

  const model_spec& model_;
  std::span<const source> sources_;
  std::span<const source> plain_;
  std::vector<links> layers_;
  std::map<std::string, std::size_t> places_;
  /// By folded name. It is filled only once a name may be a feature's.
  std::unordered_map<std::string, std::size_t> features_;
};

/// A model is stored in the order in which it runs, and its names must mean the same in that.
void require_before_namesakes(const model_spec& model, const links& reader,
                              std::span<const wired_layer> earlier) {
  for (const std::size_t namesake : reader.namesakes) {
    if (std::ranges::count(earlier, namesake, &wired_layer::listed) > 0) {
      throw model.layers[namesake].options.refuse(
          "name",
          "an earlier layer reads the feature of this name, but can run only after this "
          "one; rename this layer");
    }
  }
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
      throw head.options.refuse(
          "", fmt::format("its loss reads '{}', which is not a layer ({}); name one in \"layer\"",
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
  const std::vector<links> layers = layer_linker(model, sources).link();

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
    require_before_namesakes(model, layers[index], order);
    order.push_back({index, layers[index].input_names, layers[index].sources});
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
