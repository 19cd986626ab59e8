#include "learning/net/net.hpp"

#include <algorithm>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {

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
  return model_->loss->score(outputs_[parts_.scored], batch_of(parts_.scored), batch_weight,
                             loss_gradient());
}

void net::backward(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                   const table_pass& table) {
  check_lent(layer, values.size());
  check_lent(layer, gradients.size());
  if (!has_rows(layer)) {
    std::fill(gradients.begin(), gradients.end(), 0.0F);
    std::fill(table.gradients.begin(), table.gradients.end(), 0.0F);
    return;
  }
  if (table.gradients.size() != table.rows.size()) {
    throw failure("layer '{}' was lent {} table values, but room for {} gradients",
                  model_->layers[layer].name, table.rows.size(), table.gradients.size());
  }
  lend_table(layer, table);
  const auto& targets = plan_.input_gradients[parts_.first_layer + layer];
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
  keep_input_gradients(parts_.first_layer + layer);
}

std::span<float> net::room_for_output(std::size_t number) {
  const std::span<float> room = memory(plan_.outputs[number].values);
  outputs_[number] = room;
  return room;
}

void net::keep_input_gradients(std::size_t number) {
  const auto& targets = plan_.input_gradients[number];
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const auto total = plan_.outputs[parts_.activations[number].inputs[index]].gradient;
    if (targets[index] != total)
      add(memory(total), memory(targets[index]), memory(total));
  }
}

void net::predict(std::vector<float>& out) const {
  out.resize(outputs_[parts_.scored].size());
  model_->loss->predict(outputs_[parts_.scored], out);
}

void net::rank_rows(std::vector<ranked_row>& out) const {
  model_->loss->rank(outputs_[parts_.scored], batch_of(parts_.scored), out);
}

std::optional<std::size_t> net::first_layer_not_finite() const {
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    if (!all_finite(outputs_[parts_.first_layer + index]))
      return index;
  }
  return std::nullopt;
}

layer_pass& net::prepare_forward(std::size_t layer, std::span<const float> values) {
  const graph_layer& node = model_->layers[layer];
  layer_pass& pass = layers_[layer].pass;
  const std::size_t number = parts_.first_layer + layer;
  pass.rows = rows_[number].count;
  for (std::size_t index = 0; index < pass.inputs.size(); ++index)
    pass.inputs[index] = outputs_[parts_.activations[number].inputs[index]];
  pass.values = values;
  pass.output = room_for_output(number);
  pass.training = context_.set == phase::train;
  pass.factors = pass.training ? context_.factors : precision::float32;
  pass.rectifies = layer > 0 && is_skipped(layer - 1);
  pass.first_row = rows_[number].first;
  if (share_of_[number])
    pass.row_weights = std::span(batch_of(number).weights).first(pass.rows);
  pass.random = random_stream(context_.seed, node.name).branch(context_.batch_number);
  pass.forward_sums = pass.backward_sums = {};
  use_kernel_threads(threads_);
  return pass;
}

layer_pass& net::prepare_backward(std::size_t layer, std::span<const float> values) {
  layer_pass& pass = layers_[layer].pass;
  pass.values = values;
  const std::size_t number = parts_.first_layer + layer;
  pass.output_gradient = gradient_of(number);
  for (std::size_t index = 0; index < pass.input_gradients.size(); ++index)
    pass.input_gradients[index] = memory(plan_.input_gradients[number][index]);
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

std::span<float> net::memory(std::optional<std::size_t> number) {
  if (!number)
    return {};
  const std::size_t like = plan_.sized_as[*number];
  return buffers_[*number].room_for(rows_[like].count * parts_.activations[like].row_size(rank_));
}

}  // namespace troupe::internal
