#include "learning/net/activation_store.hpp"

#include <algorithm>
#include <utility>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {
namespace {

const key_rows& whole_keys(const batch& rows, std::size_t index, const source& offered) {
  if (index >= rows.keys.size() || rows.keys[index].ends.size() != rows.rows ||
      rows.keys[index].ends.back() != rows.keys[index].entries.size())
    throw failure("a batch of {} rows lacks the keys of '{}'", rows.rows, offered.name);
  return rows.keys[index];
}

TROUPE_VECTORISED std::uint32_t last_field_of(std::span<const key_entry> entries) {
  std::uint32_t last = 0;
  for (const key_entry& entry : entries)
    last = std::max(last, entry.field);
  return last;
}

void check_fields(const key_rows& keys, const source& offered) {
  const std::uint32_t last_field = last_field_of(keys.entries);
  if (last_field >= element_count(offered.row_shape))
    throw failure("a batch has a key in field {}, which '{}' lacks", last_field, offered.name);
}

void select_fields(const key_rows& all, range fields, key_rows& out) {
  out.entries.clear();
  out.ends.clear();
  for (std::size_t row = 0; row < all.ends.size(); ++row) {
    for (key_entry entry : all.row(row)) {
      // An earlier field wraps round to a huge one.
      entry.field -= static_cast<std::uint32_t>(fields.first);
      if (entry.field < fields.count)
        out.entries.push_back(entry);
    }
    out.ends.push_back(out.entries.size());
  }
}

}  // namespace

activation_store::activation_store(const graph& model, partitioned_graph parts, std::uint32_t rank)
    : model_(&model),
      parts_(std::move(parts)),
      rank_(rank),
      plan_(plan_memory(model, parts_)),
      buffers_(plan_.sized_as.size()),
      share_of_(plan_.outputs.size()),
      rows_(plan_.outputs.size()),
      values_(plan_.outputs.size()),
      selected_keys_(plan_.outputs.size()) {
  for (const std::size_t number : parts_.scored)
    add_share(number);
  if (parts_.items)
    add_share(*parts_.items);
  for (std::size_t number = 0; number < values_.size(); ++number) {
    if (parts_.activations[number].kind == activation_kind::source)
      add_share(number);
  }
  // Layers that divide features never ask for their rows' weights, so those rows need not be read.
  for (std::size_t layer = 0; layer < parts_.layers.size(); ++layer) {
    if (!parts_.layers[layer].by_features)
      add_share(parts_.first_layer + layer);
  }
  for (std::size_t table = 0; table < model.tables.size(); ++table)
    key_inputs_.push_back(key_inputs(model, parts_, table));
}

void activation_store::add_share(std::size_t number) {
  const row_share& wanted = parts_.activations[number].blocks[rank_].rows;
  share_of_[number] = std::ranges::find(shares_, wanted) - shares_.begin();
  if (share_of_[number] == shares_.size())
    shares_.push_back(wanted);
}

void activation_store::begin(const batch& rows, std::size_t first_row) {
  std::fill(rows_.begin(), rows_.end(), range{first_row, rows.rows});
  take_batches({&rows, 1});
}

void activation_store::begin(std::span<const batch> rows, std::size_t batch_rows) {
  for (std::size_t number = 0; number < rows_.size(); ++number)
    rows_[number] = parts_.activations[number].blocks[rank_].rows.of(batch_rows);
  take_batches(rows);
}

void activation_store::take_batches(std::span<const batch> rows) {
  batches_ = rows;
  for (const batch& share : rows) {
    if (share.rows > 0 &&
        (share.labels.size() < share.rows * share.label_count || share.weights.size() < share.rows))
      throw failure("a batch of {} rows lacks labels or weights", share.rows);
  }
  for (std::size_t number = 0; number < values_.size(); ++number) {
    const bool is_read =
        parts_.activations[number].kind == activation_kind::source && rows_[number].count > 0;
    values_[number] = is_read ? read_source(number) : std::span<const float>();
  }
}

std::span<const float> activation_store::read_source(std::size_t number) {
  const source& offered = model_->sources[parts_.activations[number].origin];
  const auto& [index, fields] = model_->places[parts_.activations[number].origin];
  const batch& rows = batch_of(number);
  if (offered.kind == source_kind::keys) {
    const key_rows& keys = whole_keys(rows, index, offered);
    if (fields)
      select_fields(keys, *fields, selected_keys_[number]);
    else
      check_fields(keys, offered);
    return {};
  }
  const std::size_t count = rows_[number].count * element_count(offered.row_shape);
  const std::size_t held = index < rows.sources.size() ? rows.sources[index].size() : 0;
  if (held < count) {
    throw failure("a batch of {} rows needs {} values of '{}', but has {}", rows.rows, count,
                  offered.name, held);
  }
  const std::span<const float> values(rows.sources[index].data(), count);
  const std::span<float> converted = memory(plan_.outputs[number].values);
  if (converted.empty())
    return values;
  const row_layout row(offered.row_shape);
  transpose_each(values, row.channels, row.pixels, converted);
  return converted;
}

std::span<float> activation_store::room_for_values(std::size_t number) {
  const std::span<float> room = memory(plan_.outputs[number].values);
  values_[number] = room;
  return room;
}

void activation_store::keep_input_gradients(std::size_t number) {
  const auto& parts = plan_.input_gradients[number];
  for (std::size_t index = 0; index < parts.size(); ++index)
    keep_gradient(parts_.activations[number].inputs[index], parts[index]);
}

void activation_store::keep_gradient(std::size_t number, std::optional<std::size_t> part) {
  if (const auto total = plan_.outputs[number].gradient; part != total)
    add(memory(total), memory(part), memory(total));
}

const key_rows& activation_store::keys_of(std::size_t number) const {
  static const key_rows none;
  if (rows_[number].count == 0)
    return none;
  const source_place& place = model_->places[parts_.activations[number].origin];
  return place.fields ? selected_keys_[number] : batch_of(number).keys[place.index];
}

std::span<const key_entry> activation_store::keys_of_table(std::size_t table) {
  const std::vector<std::size_t>& inputs = key_inputs_[table];
  if (inputs.size() == 1)
    return keys_of(inputs.front()).entries;
  joined_keys_.clear();
  std::uint32_t first_field = 0;
  for (const std::size_t input : inputs) {
    for (const key_entry& entry : keys_of(input).entries)
      joined_keys_.push_back({entry.key, entry.value, first_field + entry.field});
    first_field += static_cast<std::uint32_t>(parts_.activations[input].features);
  }
  return joined_keys_;
}

range activation_store::keys_of_reader(std::size_t layer) const {
  const std::size_t own = parts_.of_layer(layer).inputs.front();
  range place{0, keys_of(own).entries.size()};
  for (const std::size_t input : key_inputs_[model_->layers[layer].table.value()])
    place.first += input < own ? keys_of(input).entries.size() : 0;
  return place;
}

std::span<float> activation_store::memory(std::optional<std::size_t> number) {
  if (!number)
    return {};
  const std::size_t like = plan_.sized_as[*number];
  return buffers_[*number].room_for(rows_[like].count * parts_.activations[like].row_size(rank_));
}

}  // namespace troupe::internal
