#include "learning/continuing/tensor_origins.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "learning/continuing/neutral_start.hpp"

namespace troupe::internal {
namespace {

error refuse_wiring(std::string_view reader) {
  return bad_input(
      "the models differ: {} does not read what it read in that run, even apart from the features "
      "that were added or dropped; keep the other layers and their inputs as they were, or use "
      "train.init_from",
      reader);
}

std::size_t width_of(const column_runs& runs) {
  std::size_t width = 0;
  for (const column_run& run : runs)
    width += run.count;
  return width;
}

void append_columns(const column_origin& next, std::vector<column_origin>& columns) {
  if (!columns.empty()) {
    column_origin& last = columns.back();
    const bool follows = last.stored_first
                             ? next.stored_first == *last.stored_first + last.columns.count
                             : !next.stored_first && next.is_zero == last.is_zero;
    if (follows) {
      last.columns.count += next.columns.count;
      return;
    }
  }
  columns.push_back(next);
}

/// For a tensor with a column for each `stride` of its layer's inputs. `is_zero` is by run of
/// `now`.
template <class IsZero>
tensor_origin follow_columns(const column_runs& before, const column_runs& now, std::size_t stride,
                             IsZero is_zero) {
  // A layer may read the same columns twice. Equal labels stay in their order.
  std::multimap<std::uint64_t, std::size_t> firsts;
  tensor_origin origin;
  for (const column_run& run : before) {
    if (run.own_feature == nullptr)
      firsts.emplace(run.label, origin.stored_width);
    origin.stored_width += run.count / stride;
  }
  for (std::size_t index = 0; index < now.size(); ++index) {
    column_origin next{.columns = {origin.width, now[index].count / stride}};
    if (now[index].own_feature == nullptr)
      next.stored_first = firsts.extract(firsts.lower_bound(now[index].label)).mapped();
    else
      next.is_zero = is_zero(index);
    append_columns(next, origin.columns);
    origin.width = next.columns.end();
  }
  return origin;
}

class origin_finder {
 public:
  origin_finder(const model_pair& both, std::span<const std::set<std::string>> loaded_keys)
      : both_(both),
        earlier_(*both.earlier.model),
        later_(*both.later.model),
        before_(label_columns(both.earlier)),
        now_(label_columns(both.later)),
        start_(plan_neutral_start(both.later, now_, loaded_keys)),
        users_(later_.parameters.size()) {
    for (const graph_layer& node : later_.layers) {
      for (const parameter_use& use : node.uses)
        ++users_[use.parameter];
    }
  }

  std::vector<tensor_origin> find() const {
    std::vector<tensor_origin> origins(later_.parameters.size());
    for (std::size_t layer = 0; layer < later_.layers.size(); ++layer) {
      const graph_layer& node = later_.layers[layer];
      const graph_layer* const stored = stored_layer(node);
      for (std::size_t index = 0; index < node.uses.size(); ++index) {
        const std::size_t number = node.uses[index].parameter;
        tensor_origin origin =
            stored != nullptr ? kept_tensor(layer, *stored, index) : new_tensor(layer, index);
        if (users_[number] > 1 &&
            (stored != nullptr ? !origin.is_unchanged() : start_.silenced.contains(layer))) {
          throw bad_input(
              "{} would have to change with the features that '{}' reads, but several layers "
              "share it; use train.init_from",
              later_.parameters[number].name, node.name);
        }
        if (later_.parameters[number].layer == layer)
          origins[number] = std::move(origin);
      }
    }
    require_same_loss();
    return origins;
  }

 private:
  /// Null for a new layer, and for one without tensors.
  const graph_layer* stored_layer(const graph_layer& node) const {
    const auto kept = both_.later.kept_layers.find(node.name);
    if (node.uses.empty() || kept == both_.later.kept_layers.end())
      return nullptr;
    const graph_layer& stored =
        *std::ranges::find(earlier_.layers, kept->second, &graph_layer::name);
    const auto label = node.traits.columns == column_use::mixes ? label_in_order : label_of_kept;
    if (stored.traits.columns != node.traits.columns ||
        label(input_runs(stored, before_)) != label(input_runs(node, now_)))
      throw refuse_wiring(fmt::format("the layer '{}'", node.name));
    return &stored;
  }

  tensor_origin kept_tensor(std::size_t layer, const graph_layer& stored, std::size_t index) const {
    const graph_layer& node = later_.layers[layer];
    const std::string& name = earlier_.parameters[stored.uses[index].parameter].name;
    const std::size_t count = element_count(node.traits.parameters[index].dimensions);
    const column_use use = node.traits.columns;
    const bool is_weight = use == column_use::weighs && index == 0;
    if (!is_weight && use != column_use::normalises_each && use != column_use::normalises_all)
      return tensor_origin::unchanged(name, count);
    const column_runs runs = input_runs(node, now_);
    const std::size_t stride = is_weight ? 1 : width_of(runs) / count;
    tensor_origin origin = follow_columns(
        input_runs(stored, before_), runs, stride,
        [&](std::size_t run) { return is_weight && !start_.zero_inputs[layer][run]; });
    origin.stored_name = name;
    return origin;
  }

  tensor_origin new_tensor(std::size_t layer, std::size_t index) const {
    const graph_layer& node = later_.layers[layer];
    const bool is_silenced = start_.silenced.contains(layer);
    if (is_silenced && index == 0) {
      return follow_columns({}, input_runs(node, now_), 1,
                            [&](std::size_t run) { return !start_.zero_inputs[layer][run]; });
    }
    const std::size_t count = element_count(node.traits.parameters[index].dimensions);
    return {.width = count, .columns = {{.columns = {0, count}, .is_zero = is_silenced}}};
  }

  void require_same_loss() const {
    const auto describe = [](const graph& model) {
      nlohmann::json description = nlohmann::json::parse(model.canonical);
      description.erase("layers");
      if (description.contains("tasks")) {
        for (nlohmann::json& task : description["tasks"])
          task.erase("weight");
      }
      return description.dump();
    };
    if (describe(later_) != describe(earlier_)) {
      throw bad_input("the models differ: the loss is {} here, but {} in that run",
                      describe(later_), describe(earlier_));
    }
    const auto label = [](const graph& model, const std::vector<column_runs>& labels,
                          std::size_t number) {
      const model_head& head = model.heads.at(number);
      const std::optional<std::size_t> target = head.loss->target();
      return std::pair{label_in_order(labels[model.sources.size() + head.layer]),
                       target ? label_in_order(labels[*target]) : 0};
    };
    for (std::size_t number = 0; number < later_.heads.size(); ++number) {
      if (label(later_, now_, number) != label(earlier_, before_, number))
        throw refuse_wiring("the loss");
    }
  }

  const model_pair& both_;
  const graph& earlier_;
  const graph& later_;
  std::vector<column_runs> before_;
  std::vector<column_runs> now_;
  neutral_start start_;
  /// For each of the later model's parameters, how many layers use it.
  std::vector<std::size_t> users_;
};

}  // namespace

tensor_origin tensor_origin::unchanged(std::string stored_name, std::size_t count) {
  return {std::move(stored_name), count, count, {{{0, count}, std::size_t{0}}}};
}

bool tensor_origin::is_unchanged() const {
  return width == stored_width && columns.size() == 1 && columns.front().stored_first;
}

std::vector<tensor_origin> find_tensor_origins(const model_pair& both,
                                               std::span<const std::set<std::string>> loaded_keys) {
  return origin_finder(both, loaded_keys).find();
}

}  // namespace troupe::internal
