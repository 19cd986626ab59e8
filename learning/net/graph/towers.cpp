#include "learning/net/graph/towers.hpp"

#include <algorithm>
#include <vector>

namespace troupe::internal {

std::optional<tower_pair> towers_of(const graph& model) {
  for (const model_head& head : model.heads) {
    const std::vector<std::size_t>& inputs = model.layers[head.layer].input_numbers;
    if (const std::optional<key_field> id = head.loss->item_id()) {
      return tower_pair{inputs.front() - model.sources.size(), inputs.back() - model.sources.size(),
                        *id};
    }
  }
  return std::nullopt;
}

void require_towers(const graph& model) {
  if (!towers_of(model))
    return;
  if (model.heads.size() > 1)
    throw bad_input("model.tasks: in_batch_softmax must be a model's only loss");
  const graph_layer& last = model.layers[model.heads.front().layer];
  const auto is_half = [&](std::size_t number) {
    if (number < model.sources.size())
      return false;
    const shape& half = model.layers[number - model.sources.size()].output;
    return half.size() == 1 && last.output == shape{2 * half.front()};
  };
  if (last.traits.columns != column_use::arranges || last.input_numbers.size() != 2 ||
      !std::ranges::all_of(last.input_numbers, is_half)) {
    throw last.options.refuse(
        "", fmt::format("in_batch_softmax needs the last layer, '{}', to be a concat of two layers "
                        "that give flat rows of one width: the query's vector, and then the item's",
                        last.name));
  }
}

}  // namespace troupe::internal
