#include "learning/net/memory_plan.hpp"

#include "learning/layers/row_layout.hpp"
#include "learning/net/partition/connection.hpp"

namespace troupe::internal {
namespace {

std::size_t add_buffer(memory_plan& plan, std::size_t sized_as) {
  plan.sized_as.push_back(sized_as);
  return plan.sized_as.size() - 1;
}

std::vector<std::size_t> count_readers(const partitioned_graph& parts) {
  std::vector<std::size_t> readers(parts.activations.size());
  for (const activation& made : parts.activations) {
    for (const std::size_t input : made.inputs)
      ++readers[input];
  }
  for (const std::size_t scored : parts.scored)
    ++readers[scored];
  if (parts.items)
    ++readers[*parts.items];
  return readers;
}

void plan_outputs(const graph& model, const partitioned_graph& parts, memory_plan& plan) {
  const std::vector<std::size_t>& readers = plan.readers;
  plan.outputs.resize(readers.size());
  for (std::size_t number = 0; number < readers.size(); ++number) {
    const activation& read = parts.activations[number];
    if (read.kind == activation_kind::source && readers[number] > 0 &&
        row_layout(model.sources[read.origin].row_shape).orders_differ())
      plan.outputs[number].values = add_buffer(plan, number);
  }
  std::vector<bool> may_overwrite(readers.size(), false);
  const layer_traits of_connection;
  for (const std::size_t number : parts.order) {
    const activation& made = parts.activations[number];
    const layer_traits& traits =
        made.kind == activation_kind::layer ? model.layers[made.origin].traits : of_connection;
    memory_plan::output& output = plan.outputs[number];
    if (traits.works_in_place && may_overwrite[made.inputs.front()])
      output = plan.outputs[made.inputs.front()];
    else
      output.values = add_buffer(plan, number);
    if (made.has_gradient && !output.gradient)
      output.gradient = add_buffer(plan, number);
    may_overwrite[number] = !traits.needs_output && readers[number] == 1;
  }
}

void plan_input_gradients(const partitioned_graph& parts, memory_plan& plan) {
  std::vector<bool> written(plan.outputs.size(), false);
  const auto room_for_part = [&](std::size_t input) {
    std::optional<std::size_t> target = plan.outputs[input].gradient;
    if (target && written[input])
      target = add_buffer(plan, input);
    written[input] = true;
    return target;
  };
  for (const std::size_t scored : parts.scored)
    plan.head_gradients.push_back(room_for_part(scored));
  if (parts.items)
    plan.item_gradient = room_for_part(*parts.items);
  plan.input_gradients.resize(plan.outputs.size());
  for (auto number = parts.order.rbegin(); number != parts.order.rend(); ++number) {
    for (const std::size_t input : parts.activations[*number].inputs)
      plan.input_gradients[*number].push_back(room_for_part(input));
  }
}

}  // namespace

memory_plan plan_memory(const graph& model, const partitioned_graph& parts) {
  memory_plan plan{.readers = count_readers(parts)};
  plan_outputs(model, parts, plan);
  plan_input_gradients(parts, plan);
  return plan;
}

std::uint64_t activation_bytes(const graph& model, const partitioned_graph& parts,
                               std::uint32_t rank, std::size_t rows) {
  std::uint64_t values = 0;
  for (const std::size_t number : plan_memory(model, parts).sized_as)
    values += tile_of(parts.activations[number], rank, rows).size();
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    values += model.layers[layer].traits.working_values *
              tile_of(parts.of_layer(layer), rank, rows).rows.count;
  }
  return values * sizeof(float);
}

}  // namespace troupe::internal
