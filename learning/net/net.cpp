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
  for (std::size_t index = 0; index < model_->sources.size(); ++index)
    outputs_[index] = read_source(index);
}

void net::forward(std::size_t layer, std::span<const float> values) {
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

  use_kernel_threads(threads_);
  layers_[layer].instance->forward(pass);
  outputs_[number] = pass.output;
}

loss_totals net::loss(double batch_weight) {
  return model_->loss->score(outputs_.back(), *rows_, batch_weight,
                             memory(plan_.outputs.back().gradient));
}

void net::backward(std::size_t layer, std::span<const float> values, std::span<float> gradients) {
  check_lent(layer, values.size());
  check_lent(layer, gradients.size());
  if (rows_->rows == 0) {
    std::fill(gradients.begin(), gradients.end(), 0.0F);
    return;
  }
  const auto& targets = plan_.input_gradients[layer];
  const auto is_needed = [](std::optional<std::size_t> target) { return target.has_value(); };
  if (gradients.empty() && std::none_of(targets.begin(), targets.end(), is_needed))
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

std::uint64_t activation_bytes(const graph& model, std::size_t rows) {
  const std::vector<std::size_t> sizes = plan_memory(model).row_sizes;
  return std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0}) * rows * sizeof(float);
}

}  // namespace troupe::internal
