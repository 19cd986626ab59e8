#include "learning/scoring/scorer.hpp"

#include <algorithm>

#include "learning/base/prefetch.hpp"
#include "learning/kernels/elementwise.hpp"
#include "learning/net/graph/towers.hpp"

namespace troupe::internal {
namespace {

std::size_t rows_at_a_time(const graph& model) {
  constexpr std::uint64_t most_bytes = std::uint64_t{8} << 20U;
  constexpr std::size_t most_rows = 1024;
  // The loss of towers depends on how many rows are scored together.
  if (towers_of(model))
    return most_rows;
  return std::clamp<std::uint64_t>(most_bytes / activation_bytes(model, 1), 1, most_rows);
}

}  // namespace

scorer::scorer(const saved_model& saved)
    : saved_(saved),
      batch_rows_(rows_at_a_time(*saved.model)),
      net_(saved.model, 1),
      keys_(saved.model->sources.size()) {}

std::span<const float> scorer::predict(const batch& rows, std::uint64_t first_number) {
  require_finite_results(rows, predict_unchecked(rows), first_number);
  return results_;
}

std::span<const float> scorer::predict_unchecked(const batch& rows) {
  net_.begin(rows, {.set = phase::test});
  number_keys();
  for (std::size_t layer = 0; layer < saved_.values.size(); ++layer)
    run_layer(layer);
  gather_results(rows.rows);
  return results_;
}

void scorer::run_layers(const batch& rows, std::span<const std::size_t> layers) {
  // Only a pass that measures layers never leaves a relu's work to the layer after it.
  net_.begin(rows, {.set = phase::test,
                    .measures_layers = saved_.model->layers[layers.back()].traits.is_rectifier});
  number_keys();
  for (const std::size_t layer : layers)
    run_layer(layer);
}

void scorer::run_layer(std::size_t layer) {
  const graph_layer& node = saved_.model->layers[layer];
  if (node.table)
    last_table_ = fetch_rows(node);
  net_.forward(layer, saved_.values[layer], node.table ? last_table_ : table_pass{});
}

void scorer::gather_results(std::size_t rows) {
  if (saved_.tasks.size() == 1) {
    net_.predict(results_);
    return;
  }
  const std::size_t width = saved_.outputs.size();
  results_.resize(rows * width);
  for (std::size_t head = 0; head < saved_.tasks.size(); ++head) {
    const range own = saved_.tasks[head].outputs;
    net_.predict(head_results_, head);
    for (std::size_t row = 0; row < rows; ++row)
      std::copy_n(&head_results_[row * own.count], own.count, &results_[row * width + own.first]);
  }
}

void scorer::number_keys() {
  for (std::size_t source = 0; source < keys_.size(); ++source) {
    if (saved_.model->sources[source].kind != source_kind::keys)
      continue;
    source_keys& keys = keys_[source];
    keys.distinct.number_all(net_.keys_of_source(source).entries, keys.slots);
    keys.known.assign(keys.distinct.keys().size(), false);
  }
}

table_pass scorer::fetch_rows(const graph_layer& reader) {
  const table_spec& spec = saved_.model->tables[*reader.table];
  const saved_table& stored = saved_.tables[*reader.table];
  source_keys& keys = keys_[reader.input_numbers.front()];
  places_.resize(keys.known.size());
  stored.find(keys.distinct.keys(), places_);
  table_rows_.assign(places_.size() * spec.dim, 0.0F);
  constexpr std::size_t rows_ahead = 16;
  for (std::size_t slot = 0; slot < places_.size(); ++slot) {
    if (slot + rows_ahead < places_.size() && places_[slot + rows_ahead] != saved_table::absent) {
      prefetch(&stored.values[places_[slot + rows_ahead] * spec.dim],
               std::min<std::size_t>(spec.dim, 64) * sizeof(float) - 1);
    }
    if (places_[slot] == saved_table::absent)
      continue;
    keys.known[slot] = true;
    copy(stored.values.subspan(places_[slot] * spec.dim, spec.dim),
         std::span(table_rows_).subspan(slot * spec.dim, spec.dim));
  }
  if (!all_finite(table_rows_)) {
    throw bad_input(
        "{}: tensor {}.values holds a value that is not finite; take a new copy from its run",
        saved_.path.string(), spec.name);
  }
  return {keys.slots, table_rows_};
}

void require_finite_results(const batch& rows, std::span<const float> results,
                            std::uint64_t first_number) {
  if (all_finite(results))
    return;
  const std::size_t width = results.size() / rows.rows;
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (rows.weights[row] != 0 && !all_finite(results.subspan(row * width, width))) {
      throw bad_input(
          "row {}: the model's result is not finite; either a number in that row is far "
          "beyond those of the training data, or the training diverged",
          first_number + row);
    }
  }
}

}  // namespace troupe::internal
