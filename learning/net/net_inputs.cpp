// How a net is set up, and how it takes and checks what its caller gives it.

#include <algorithm>
#include <utility>

#include "learning/kernels/matrix.hpp"
#include "learning/kernels/threads.hpp"
#include "learning/layers/row_layout.hpp"
#include "learning/net/net.hpp"

namespace troupe::internal {
namespace {

void check_keys(const batch& rows, std::size_t index, const source& offered) {
  if (index >= rows.keys.size() || rows.keys[index].ends.size() != rows.rows ||
      rows.keys[index].ends.back() != rows.keys[index].entries.size())
    throw failure("a batch of {} rows lacks the keys of '{}'", rows.rows, offered.name);
  std::uint32_t last_field = 0;
  for (const key_entry& entry : rows.keys[index].entries)
    last_field = std::max(last_field, entry.field);
  if (last_field >= element_count(offered.row_shape))
    throw failure("a batch has a key in field {}, which '{}' lacks", last_field, offered.name);
}

}  // namespace

net::net(std::shared_ptr<const graph> model, std::uint32_t threads, partitioned_graph parts,
         std::uint32_t rank)
    : model_(std::move(model)),
      threads_(threads),
      parts_(std::move(parts)),
      rank_(rank),
      plan_(plan_memory(*model_, parts_)),
      buffers_(plan_.sized_as.size()),
      share_of_(plan_.outputs.size()),
      rows_(plan_.outputs.size()),
      outputs_(plan_.outputs.size()) {
  add_share(parts_.scored);
  for (std::size_t number = 0; number < outputs_.size(); ++number) {
    if (parts_.activations[number].kind == activation_kind::source)
      add_share(number);
  }
  for (std::size_t layer = 0; layer < model_->layers.size(); ++layer) {
    add_layer(layer);
    absorb_relu_before(layer);
  }
}

void net::absorb_relu_before(std::size_t layer) {
  const std::size_t number = parts_.first_layer + layer;
  const graph_layer& node = model_->layers[layer];
  if (layer == 0 || !node.traits.can_rectify ||
      parts_.activations[number].inputs.front() != number - 1)
    return;
  const graph_layer& before = model_->layers[layer - 1];
  const auto reads_it = [&](const activation& made) {
    return std::ranges::count(made.inputs, number - 1) > 0;
  };
  const auto always_runs = [](const graph_layer& each) {
    return std::ranges::count(each.phases, false) == 0;
  };
  // In place, a skipped layer leaves its input as its output, and likewise their gradients.
  const bool is_in_place = plan_.outputs[number - 1].values ==
                           plan_.outputs[parts_.activations[number - 1].inputs.front()].values;
  layers_[layer - 1].is_absorbed = before.type == "relu" && is_in_place && always_runs(before) &&
                                   always_runs(node) &&
                                   std::ranges::count_if(parts_.activations, reads_it) == 1;
}

void net::add_share(std::size_t number) {
  const row_share& wanted = parts_.activations[number].blocks[rank_].rows;
  share_of_[number] = std::ranges::find(shares_, wanted) - shares_.begin();
  if (share_of_[number] == shares_.size())
    shares_.push_back(wanted);
}

void net::add_layer(std::size_t layer) {
  const graph_layer& node = model_->layers[layer];
  const activation& output = parts_.of_layer(layer);
  const std::size_t features = output.blocks[rank_].features.count;
  running_layer& running = layers_.emplace_back();
  if (features > 0)
    running.instance = features == output.features ? node.make() : node.make_part(features);
  running.pass.inputs.resize(node.inputs.size());
  running.pass.input_gradients.resize(node.inputs.size());
  for (const parameter_use& use : node.uses)
    running.value_count += elements_used(*model_, parts_, layer, use, rank_).count;
  // Layers that divide features never ask for their rows' weights, so those rows need not be read.
  if (!parts_.layers[layer].by_features)
    add_share(parts_.first_layer + layer);
}

void net::begin(const batch& rows, const pass_context& context) {
  std::fill(rows_.begin(), rows_.end(), range{context.first_row, rows.rows});
  take_batches({&rows, 1}, context);
}

void net::begin(std::span<const batch> rows, std::size_t batch_rows, const pass_context& context) {
  for (std::size_t number = 0; number < rows_.size(); ++number)
    rows_[number] = parts_.activations[number].blocks[rank_].rows.of(batch_rows);
  take_batches(rows, context);
}

void net::take_batches(std::span<const batch> rows, const pass_context& context) {
  use_kernel_threads(threads_);
  batches_ = rows;
  context_ = context;
  squares_.assign(context.measures_layers ? 2 * layers_.size() : 0, 0.0);
  for (running_layer& running : layers_) {
    running.forward_sums.clear();
    running.backward_sums.clear();
  }
  for (const batch& share : rows) {
    if (share.rows > 0 && (share.sources.size() < model_->sources.size() ||
                           share.labels.size() < share.rows || share.weights.size() < share.rows))
      throw failure("a batch of {} rows lacks sources, labels or weights", share.rows);
  }
  for (std::size_t number = 0; number < outputs_.size(); ++number) {
    const bool is_read =
        parts_.activations[number].kind == activation_kind::source && rows_[number].count > 0;
    outputs_[number] = is_read ? read_source(number) : std::span<const float>();
  }
}

std::span<const float> net::read_source(std::size_t number) {
  const std::size_t index = parts_.activations[number].origin;
  const source& offered = model_->sources[index];
  const batch& rows = batch_of(number);
  if (offered.kind == source_kind::keys) {
    check_keys(rows, index, offered);
    return {};
  }
  const std::size_t count = rows_[number].count * element_count(offered.row_shape);
  if (rows.sources[index].size() < count) {
    throw failure("a batch of {} rows needs {} values of '{}', but has {}", rows.rows, count,
                  offered.name, rows.sources[index].size());
  }
  const std::span<const float> values(rows.sources[index].data(), count);
  const std::span<float> converted = memory(plan_.outputs[number].values);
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

void net::lend_table(std::size_t layer, const table_pass& table) {
  const std::optional<std::size_t> number = model_->layers[layer].table;
  if (!number)
    return;
  const table_spec& spec = model_->tables[*number];
  const key_rows& keys = rows_of(layer).keys[spec.source];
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

}  // namespace troupe::internal
