#include "learning/net/net.hpp"

#include <algorithm>
#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/tables/row_copy.hpp"

namespace troupe::internal {

net::net(std::shared_ptr<const graph> model, std::uint32_t threads, partitioned_graph parts,
         std::uint32_t rank)
    : model_(std::move(model)), threads_(threads), store_(*model_, std::move(parts), rank) {
  for (std::size_t layer = 0; layer < model_->layers.size(); ++layer) {
    add_layer(layer, rank);
    if (layer > 0)
      layers_[layer - 1].is_absorbed = can_absorb_previous(layer);
  }
  for (const model_head& head : model_->heads)
    heads_.emplace_back(head, static_cast<std::uint32_t>(heads_.size()));
}

void net::add_layer(std::size_t layer, std::uint32_t rank) {
  const graph_layer& node = model_->layers[layer];
  const activation& output = store_.parts().of_layer(layer);
  const std::size_t features = output.blocks[rank].features.count;
  running_layer& running = layers_.emplace_back();
  if (features > 0)
    running.instance = features == output.features ? node.make() : node.make_part(features);
  running.pass.inputs.resize(node.inputs.size());
  running.pass.input_gradients.resize(node.inputs.size());
  for (const parameter_use& use : node.uses)
    running.value_count += elements_used(*model_, store_.parts(), layer, use, rank).count;
  running.adds_to_table_gradients = node.table && readers_of(*model_, *node.table).back() != layer;
}

bool net::can_absorb_previous(std::size_t layer) const {
  const graph_layer& node = model_->layers[layer];
  const graph_layer& before = model_->layers[layer - 1];
  const std::vector<activation>& activations = store_.parts().activations;
  const std::size_t input = activations[number_of(layer)].inputs.front();
  if (!node.traits.can_rectify || !before.traits.is_rectifier || input != number_of(layer - 1))
    return false;
  const auto always_runs = [](const graph_layer& each) {
    return std::ranges::count(each.phases, false) == 0;
  };
  // In place, a skipped layer leaves its input as its output, and likewise their gradients.
  const std::vector<memory_plan::output>& outputs = store_.plan().outputs;
  return outputs[input].values == outputs[activations[input].inputs.front()].values &&
         store_.plan().readers[input] == 1 && always_runs(before) && always_runs(node);
}

void net::begin(const batch& rows, const pass_context& context) {
  reset(context);
  store_.begin(rows, context.first_row);
}

void net::begin(std::span<const batch> rows, std::size_t batch_rows, const pass_context& context) {
  reset(context);
  store_.begin(rows, batch_rows);
}

void net::reset(const pass_context& context) {
  use_kernel_threads(threads_);
  context_ = context;
  squares_.assign(context.measures_layers ? 2 * layers_.size() : 0, 0.0);
  for (running_layer& running : layers_) {
    running.forward_sums.clear();
    running.backward_sums.clear();
  }
}

void net::sum_forward(std::size_t layer, std::span<const float> values, std::span<double> out) {
  if (!has_rows(layer))
    std::fill(out.begin(), out.end(), 0.0);
  else
    layers_[layer].instance->sum_forward(prepare_forward(layer, values), out);
}

void net::sum_backward(std::size_t layer, std::span<const float> values, std::span<double> out) {
  if (!has_rows(layer))
    std::fill(out.begin(), out.end(), 0.0);
  else
    layers_[layer].instance->sum_backward(prepare_backward(layer, values), out);
}

void net::take_sums(std::size_t layer, std::span<const double> totals) {
  running_layer& running = layers_[layer];
  const bool is_forward = running.forward_sums.size() < model_->layers[layer].traits.forward_sums;
  (is_forward ? running.forward_sums : running.backward_sums).assign(totals.begin(), totals.end());
}

void net::forward(std::size_t layer, std::span<const float> values, const table_pass& table) {
  check_lent(layer, values.size());
  if (!has_rows(layer))
    return;
  const graph_layer& node = model_->layers[layer];
  running_layer& running = layers_[layer];
  layer_pass& pass = prepare_forward(layer, values);
  lend_table(layer, table);
  if (is_skipped(layer))
    return;
  if (node.runs_in(context_.set)) {
    if (pass.training && running.forward_sums.size() < node.traits.forward_sums) {
      running.forward_sums.resize(node.traits.forward_sums);
      running.instance->sum_forward(pass, running.forward_sums);
    }
    pass.forward_sums = running.forward_sums;
    running.instance->forward(pass);
  } else if (pass.output.data() != pass.inputs.front().data()) {
    copy(pass.inputs.front(), pass.output);
  }
  measure(2 * layer, pass.output);
}

loss_totals net::loss(double batch_weight) {
  loss_totals totals;
  totals.heads.reserve(heads_.size());
  const std::optional<item_pass> items = items_of_batch();
  for (std::size_t head = 0; head < heads_.size(); ++head) {
    const std::size_t scored = store_.parts().scored[head];
    totals.heads.push_back(heads_[head].score(store_.values(scored), store_.batch_of(scored),
                                              batch_weight, store_.room_for_head_gradient(head),
                                              items ? &*items : nullptr));
    store_.keep_head_gradient(head);
    totals.loss += model_->heads[head].weight * totals.heads.back().loss;
  }
  if (items)
    store_.keep_item_gradient();
  // All heads score the same rows, though each passes over those that lack its label.
  const batch& rows = store_.batch_of(store_.parts().scored.front());
  for (const float weight : std::span(rows.weights).first(rows.rows))
    totals.weight += weight;
  totals.rows = static_cast<double>(rows.rows);
  return totals;
}

std::optional<item_pass> net::items_of_batch() {
  const std::optional<std::size_t> number = store_.parts().items;
  if (!number)
    return std::nullopt;
  return item_pass{
      store_.batch_of(*number),
      store_.values(*number),
      store_.room_for_item_gradient(),
      store_.rows_of(store_.parts().scored.front()).first - store_.rows_of(*number).first,
      context_.items,
      context_.set == phase::train};
}

void net::backward(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                   const table_pass& table) {
  check_lent(layer, values.size());
  if (layers_[layer].pass.weight_runs.empty())
    check_lent(layer, gradients.size());
  const std::optional<std::size_t> read = model_->layers[layer].table;
  const bool is_spared = read && model_->tables[*read].is_frozen && table.gradients.empty();
  if (has_rows(layer) && !is_spared && table.gradients.size() != table.rows.size()) {
    throw failure("layer '{}' was lent {} table values, but room for {} gradients",
                  model_->layers[layer].name, table.rows.size(), table.gradients.size());
  }
  if (!layers_[layer].adds_to_table_gradients) {
    write_gradients(layer, values, gradients, table);
    return;
  }
  const std::span<float> own = table_gradients_.room_for(table.gradients.size());
  write_gradients(layer, values, gradients, {table.slots, table.rows, own});
  add(table.gradients, own, table.gradients);
}

void net::write_gradients(std::size_t layer, std::span<const float> values,
                          std::span<float> gradients, const table_pass& table) {
  if (!has_rows(layer)) {
    std::fill(gradients.begin(), gradients.end(), 0.0F);
    std::fill(table.gradients.begin(), table.gradients.end(), 0.0F);
    return;
  }
  lend_table(layer, table);
  const auto& targets = store_.plan().input_gradients[number_of(layer)];
  const auto is_needed = [](std::optional<std::size_t> target) { return target.has_value(); };
  running_layer& running = layers_[layer];
  layer_pass& pass = prepare_backward(layer, values);
  measure(2 * layer + 1, pass.output_gradient);
  if (is_skipped(layer) || (gradients.empty() && table.gradients.empty() &&
                            std::none_of(targets.begin(), targets.end(), is_needed)))
    return;

  const graph_layer& node = model_->layers[layer];
  pass.gradients = gradients;
  if (node.runs_in(context_.set)) {
    if (running.backward_sums.size() < node.traits.backward_sums) {
      running.backward_sums.resize(node.traits.backward_sums);
      running.instance->sum_backward(pass, running.backward_sums);
    }
    pass.backward_sums = running.backward_sums;
    running.instance->backward(pass);
  } else {
    pass_gradient_through(layer);
  }
  store_.keep_input_gradients(number_of(layer));
}

void net::predict(std::vector<float>& out, std::size_t head) const {
  const std::span<const float> output = store_.values(store_.parts().scored[head]);
  out.resize(store_.parts().items ? store_.rows_of(store_.parts().scored[head]).count
                                  : output.size());
  model_->heads[head].loss->predict(output, out);
}

void net::rank_rows(std::vector<ranked_row>& out) const {
  out.clear();
  for (const head_scorer& head : heads_)
    head.rank(out);
}

std::optional<std::size_t> net::first_layer_not_finite() const {
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    if (!all_finite(store_.values(number_of(index))))
      return index;
  }
  return std::nullopt;
}

layer_pass& net::prepare_forward(std::size_t layer, std::span<const float> values) {
  const graph_layer& node = model_->layers[layer];
  layer_pass& pass = layers_[layer].pass;
  const std::size_t number = number_of(layer);
  pass.rows = store_.rows_of(number).count;
  for (std::size_t index = 0; index < pass.inputs.size(); ++index)
    pass.inputs[index] = store_.values(store_.parts().activations[number].inputs[index]);
  pass.values = values;
  pass.output = store_.room_for_values(number);
  pass.training = context_.set == phase::train;
  pass.factors = pass.training ? context_.factors : precision::float32;
  pass.rectifies = layer > 0 && is_skipped(layer - 1);
  pass.first_row = store_.rows_of(number).first;
  if (store_.has_batch(number))
    pass.row_weights = std::span(store_.batch_of(number).weights).first(pass.rows);
  pass.random = random_stream(context_.seed, node.name).branch(context_.batch_number);
  pass.forward_sums = pass.backward_sums = {};
  use_kernel_threads(threads_);
  return pass;
}

layer_pass& net::prepare_backward(std::size_t layer, std::span<const float> values) {
  layer_pass& pass = layers_[layer].pass;
  pass.values = values;
  const std::size_t number = number_of(layer);
  pass.output_gradient = store_.gradient(number);
  for (std::size_t index = 0; index < pass.input_gradients.size(); ++index)
    pass.input_gradients[index] = store_.room_for_input_gradient(number, index);
  use_kernel_threads(threads_);
  return pass;
}

void net::pass_gradient_through(std::size_t layer) {
  const layer_pass& pass = layers_[layer].pass;
  const std::span<float> input_gradient = pass.input_gradients.front();
  if (!input_gradient.empty() && input_gradient.data() != pass.output_gradient.data())
    copy(pass.output_gradient, input_gradient);
  std::fill(pass.gradients.begin(), pass.gradients.end(), 0.0F);
  std::size_t first = 0;
  for (const layer_parameter& tensor : model_->layers[layer].traits.parameters) {
    const std::size_t count = element_count(tensor.dimensions);
    // A running statistic moves towards what is written, so it stays only if that is itself.
    if (tensor.averaging && pass.first_row == 0)
      copy(pass.values.subspan(first, count), pass.gradients.subspan(first, count));
    first += count;
  }
}

void net::measure(std::size_t place, std::span<const float> values) {
  if (!context_.measures_layers)
    return;
  for (const double value : values)
    squares_[place] += value * value;
}

void net::check_lent(std::size_t layer, std::size_t count) const {
  for (const std::span<const float> run : layers_[layer].pass.weight_runs)
    count += run.size();
  if (count != layers_[layer].value_count) {
    throw failure("layer '{}' has {} parameter values, but was lent {}", model_->layers[layer].name,
                  layers_[layer].value_count, count);
  }
}

void net::lend_table(std::size_t layer, const table_pass& table) {
  const graph_layer& node = model_->layers[layer];
  if (!node.table)
    return;
  const table_spec& spec = model_->tables[*node.table];
  const key_rows& keys = store_.keys_of(store_.parts().of_layer(layer).inputs.front());
  if (table.slots.size() != keys.entries.size() ||
      (!table.slots.empty() && last_place(table.slots) >= table.rows.size() / spec.dim)) {
    throw failure("layer '{}' has {} keys to look up, but was lent {} slots into {} rows",
                  node.name, keys.entries.size(), table.slots.size(), table.rows.size() / spec.dim);
  }
  layers_[layer].pass.keys = &keys;
  layers_[layer].pass.table = table;
}

}  // namespace troupe::internal
