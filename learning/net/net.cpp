#include "learning/net/net.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {

net::net(std::shared_ptr<const graph> model, std::uint32_t threads)
    : model_(std::move(model)),
      threads_(threads),
      plan_(plan_memory(*model_)),
      buffers_(plan_.row_sizes.size()),
      outputs_(plan_.outputs.size()) {
  for (const graph_layer& node : model_->layers) {
    running_layer running{.instance = node.make()};
    running.pass.inputs.resize(node.inputs.size());
    running.pass.input_gradients.resize(node.inputs.size());
    for (const layer_parameter& tensor : node.traits.parameters)
      running.value_count += element_count(tensor.dimensions);
    layers_.push_back(std::move(running));
  }
}

void net::begin(const batch& rows, const pass_context& context) {
  use_kernel_threads(threads_);
  rows_ = &rows;
  context_ = context;
  squares_.assign(context.measures_layers ? 2 * layers_.size() : 0, 0.0);
  for (running_layer& running : layers_) {
    running.forward_sums.clear();
    running.backward_sums.clear();
  }
  std::fill(outputs_.begin(), outputs_.end(), std::span<const float>());
  if (rows.rows == 0)
    return;
  if (rows.sources.size() < model_->sources.size() || rows.labels.size() < rows.rows ||
      rows.weights.size() < rows.rows)
    throw failure("a batch of {} rows lacks sources, labels or weights", rows.rows);
  for (std::size_t index = 0; index < model_->sources.size(); ++index) {
    if (model_->sources[index].kind == source_kind::keys)
      check_keys(index);
    else
      outputs_[index] = read_source(index);
  }
}

void net::sum_forward(std::size_t layer, std::span<const float> values, std::span<double> out) {
  if (rows_->rows == 0)
    std::fill(out.begin(), out.end(), 0.0);
  else
    layers_[layer].instance->sum_forward(prepare_forward(layer, values), out);
}

void net::sum_backward(std::size_t layer, std::span<const float> values, std::span<double> out) {
  if (rows_->rows == 0)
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
  if (rows_->rows == 0)
    return;
  const graph_layer& node = model_->layers[layer];
  running_layer& running = layers_[layer];
  layer_pass& pass = prepare_forward(layer, values);
  lend_table(layer, table);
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
  outputs_[model_->sources.size() + layer] = pass.output;
  measure(2 * layer, pass.output);
}

loss_totals net::loss(double batch_weight) {
  return model_->loss->score(outputs_.back(), *rows_, batch_weight,
                             memory(plan_.outputs.back().gradient));
}

void net::backward(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                   const table_pass& table) {
  check_lent(layer, values.size());
  check_lent(layer, gradients.size());
  if (rows_->rows == 0) {
    std::fill(gradients.begin(), gradients.end(), 0.0F);
    std::fill(table.gradients.begin(), table.gradients.end(), 0.0F);
    return;
  }
  if (table.gradients.size() != table.rows.size()) {
    throw failure("layer '{}' was lent {} table values, but room for {} gradients",
                  model_->layers[layer].name, table.rows.size(), table.gradients.size());
  }
  lend_table(layer, table);
  const auto& targets = plan_.input_gradients[layer];
  const auto is_needed = [](std::optional<std::size_t> target) { return target.has_value(); };
  running_layer& running = layers_[layer];
  layer_pass& pass = prepare_backward(layer, values);
  measure(2 * layer + 1, pass.output_gradient);
  if (gradients.empty() && table.gradients.empty() &&
      std::none_of(targets.begin(), targets.end(), is_needed))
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

  for (std::size_t index = 0; index < targets.size(); ++index) {
    const auto total = plan_.outputs[model_->layers[layer].input_numbers[index]].gradient;
    if (targets[index] != total)
      add(memory(total), pass.input_gradients[index], memory(total));
  }
}

void net::predict(std::vector<float>& out) const {
  out.resize(outputs_.back().size());
  model_->loss->predict(outputs_.back(), out);
}

void net::rank_rows(std::vector<ranked_row>& out) const {
  model_->loss->rank(outputs_.back(), *rows_, out);
}

std::optional<std::size_t> net::first_layer_not_finite() const {
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    if (!all_finite(outputs_[model_->sources.size() + index]))
      return index;
  }
  return std::nullopt;
}

layer_pass& net::prepare_forward(std::size_t layer, std::span<const float> values) {
  const graph_layer& node = model_->layers[layer];
  layer_pass& pass = layers_[layer].pass;
  pass.rows = rows_->rows;
  for (std::size_t index = 0; index < pass.inputs.size(); ++index)
    pass.inputs[index] = outputs_[node.input_numbers[index]];
  pass.values = values;
  pass.output = memory(plan_.outputs[model_->sources.size() + layer].values);
  pass.training = context_.set == phase::train;
  pass.first_row = context_.first_row;
  pass.row_weights = std::span(rows_->weights).first(rows_->rows);
  pass.random = random_stream(context_.seed, node.name).branch(context_.batch_number);
  pass.forward_sums = pass.backward_sums = {};
  use_kernel_threads(threads_);
  return pass;
}

layer_pass& net::prepare_backward(std::size_t layer, std::span<const float> values) {
  layer_pass& pass = layers_[layer].pass;
  pass.values = values;
  pass.output_gradient = memory(plan_.outputs[model_->sources.size() + layer].gradient);
  for (std::size_t index = 0; index < pass.input_gradients.size(); ++index)
    pass.input_gradients[index] = memory(plan_.input_gradients[layer][index]);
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
  return buffers_[*number].room_for(rows_->rows * plan_.row_sizes[*number]);
}

std::span<const float> net::read_source(std::size_t index) {
  const source& offered = model_->sources[index];
  const std::size_t count = rows_->rows * element_count(offered.row_shape);
  if (rows_->sources[index].size() < count) {
    throw failure("a batch of {} rows needs {} values of '{}', but has {}", rows_->rows, count,
                  offered.name, rows_->sources[index].size());
  }
  const std::span<const float> values(rows_->sources[index].data(), count);
  const std::span<float> converted = memory(plan_.outputs[index].values);
  if (converted.empty())
    return values;
  const row_layout row(offered.row_shape);
  transpose_each(values, row.channels, row.pixels, converted);
  return converted;
}

void net::check_lent(std::size_t layer, std::size_t count) const {
  if (count != layers_[layer].value_count) {
    throw failure("layer '{}' has {} parameter values, but was lent {}", model_->layers[layer].name,
                  layers_[layer].value_count, count);
  }
}

void net::check_keys(std::size_t index) const {
  const source& offered = model_->sources[index];
  if (index >= rows_->keys.size() || rows_->keys[index].ends.size() != rows_->rows ||
      rows_->keys[index].ends.back() != rows_->keys[index].entries.size())
    throw failure("a batch of {} rows lacks the keys of '{}'", rows_->rows, offered.name);
  std::uint32_t last_field = 0;
  for (const key_entry& entry : rows_->keys[index].entries)
    last_field = std::max(last_field, entry.field);
  if (last_field >= element_count(offered.row_shape))
    throw failure("a batch has a key in field {}, which '{}' lacks", last_field, offered.name);
}

void net::lend_table(std::size_t layer, const table_pass& table) {
  const std::optional<std::size_t> number = model_->layers[layer].table;
  if (!number)
    return;
  const table_spec& spec = model_->tables[*number];
  const key_rows& keys = rows_->keys[spec.source];
  std::uint32_t last_slot = 0;
  for (const std::uint32_t slot : table.slots)
    last_slot = std::max(last_slot, slot);
  if (table.slots.size() != keys.entries.size() ||
      (!table.slots.empty() && last_slot >= table.rows.size() / spec.dim)) {
    throw failure("layer '{}' has {} keys to look up, but was lent {} slots into {} rows",
                  spec.name, keys.entries.size(), table.slots.size(), table.rows.size() / spec.dim);
  }
  layers_[layer].pass.keys = &keys;
  layers_[layer].pass.table = table;
}

std::uint64_t activation_bytes(const graph& model, std::size_t rows) {
  const std::vector<std::size_t> sizes = plan_memory(model).row_sizes;
  return std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0}) * rows * sizeof(float);
}

}  // namespace troupe::internal
