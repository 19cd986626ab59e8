#include "learning/net/memory_plan.hpp"

#include <algorithm>

#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

std::size_t add_buffer(memory_plan& plan, std::size_t row_size) {
  plan.row_sizes.push_back(row_size);
  return plan.row_sizes.size() - 1;
}

std::vector<std::size_t> count_readers(const graph& model) {
  std::vector<std::size_t> readers(model.sources.size() + model.layers.size());
  for (const graph_layer& node : model.layers) {
    for (const std::size_t input : node.input_numbers)
      ++readers[input];
  }
  return readers;
}

void plan_outputs(const graph& model, memory_plan& plan) {
  const std::vector<std::size_t> readers = count_readers(model);
  std::vector<bool> may_overwrite(model.sources.size(), false);
  for (const source& offered : model.sources) {
    memory_plan::output output;
    if (readers[plan.outputs.size()] > 0 && row_layout(offered.row_shape).orders_differ())
      output.values = add_buffer(plan, element_count(offered.row_shape));
    plan.outputs.push_back(output);
  }
  const auto has_gradient = [&](std::size_t input) {
    return plan.outputs[input].gradient.has_value();
  };
  for (const graph_layer& node : model.layers) {
    const layer_traits& traits = node.traits;
    const std::vector<std::size_t>& inputs = node.input_numbers;
    memory_plan::output output;
    if (traits.works_in_place && may_overwrite[inputs.front()])
      output = plan.outputs[inputs.front()];
    else
      output.values = add_buffer(plan, element_count(node.output));

    const bool needs_gradient = !node.uses.empty() || node.table || &node == &model.layers.back() ||
                                std::any_of(inputs.begin(), inputs.end(), has_gradient);
    if (needs_gradient && !output.gradient)
      output.gradient = add_buffer(plan, element_count(node.output));
    may_overwrite.push_back(!traits.needs_output && readers[plan.outputs.size()] == 1);
    plan.outputs.push_back(output);
  }
}

void plan_input_gradients(const graph& model, memory_plan& plan) {
  std::vector<bool> written(plan.outputs.size(), false);
  plan.input_gradients.resize(model.layers.size());
  for (std::size_t index = model.layers.size(); index-- > 0;) {
    for (const std::size_t input : model.layers[index].input_numbers) {
      std::optional<std::size_t> target = plan.outputs[input].gradient;
      if (target && written[input])
        target = add_buffer(plan, plan.row_sizes[*target]);
      written[input] = true;
      plan.input_gradients[index].push_back(target);
    }
  }
}

}  // namespace

memory_plan plan_memory(const graph& model) {
  memory_plan plan;
  plan_outputs(model, plan);
  plan_input_gradients(model, plan);
  return plan;
}

}  // namespace troupe::internal
