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
    for (const std::size_t index : node.parameters)
      running.value_count += element_count(model_->parameters[index].dimensions);
    layers_.push_back(std::move(running));
  }
}

// Gradients get their memory when backward first needs it, so nothing here depends on `training`.
void net::begin(const batch& rows, bool /*training*/) {
  use_kernel_threads(threads_);
  rows_ = &rows;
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

void net::forward(std::size_t layer, std::span<const float> values, const table_pass& table) {
  check_lent(layer, values.size());
  if (rows_->rows == 0)
    return;
  const std::size_t number = model_->sources.size() + layer;
  layer_pass& pass = layers_[layer].pass;
  pass.rows = rows_->rows;
  for (std::size_t index = 0; index < pass.inputs.size(); ++index)
    pass.inputs[index] = outputs_[model_->layers[layer].input_numbers[index]];
  pass.values = values;
  pass.output = memory(plan_.outputs[number].values);
  lend_table(layer, table);

  use_kernel_threads(threads_);
  layers_[layer].instance->forward(pass);
  outputs_[number] = pass.output;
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
  if (gradients.empty() && table.gradients.empty() &&
      std::none_of(targets.begin(), targets.end(), is_needed))
    return;

  layer_pass& pass = layers_[layer].pass;
  pass.values = values;
  pass.gradients = gradients;
  pass.output_gradient = memory(plan_.outputs[model_->sources.size() + layer].gradient);
  for (std::size_t index = 0; index < targets.size(); ++index)
    pass.input_gradients[index] = memory(targets[index]);

  use_kernel_threads(threads_);
  layers_[layer].instance->backward(pass);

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
