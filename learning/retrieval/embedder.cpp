#include "learning/retrieval/embedder.hpp"

#include <algorithm>
#include <utility>

#include "learning/kernels/matrix.hpp"
#include "learning/layers/row_layout.hpp"

namespace troupe::internal {

embedder::embedder(const saved_model& saved, vector_output output)
    : model_(*saved.model), output_(std::move(output)), runner_(saved), unknown_(model_) {}

std::span<const float> embedder::embed(const batch& rows, std::uint64_t first_number) {
  vectors_.assign(rows.rows * output_.width, 0.0F);
  if (output_.layers.empty()) {
    take_numbers(rows);
  } else {
    runner_.run_layers(rows, output_.layers);
    unknown_.add(runner_);
    if (output_.feature)
      take_keys(rows);
    else
      take_layer();
  }
  require_finite_results(rows, vectors_, first_number);
  return vectors_;
}

named_metrics embedder::unknown_keys() const {
  named_metrics shares = unknown_.shares();
  std::erase_if(shares, [&](const auto& share) {
    return !output_.features.empty() && std::ranges::count(output_.features, share.first) == 0;
  });
  return shares;
}

void embedder::take_layer() {
  const std::size_t layer = output_.layers.back();
  const row_layout row(model_.layers[layer].output);
  transpose_each(runner_.pass().output_of(model_.sources.size() + layer), row.pixels, row.channels,
                 vectors_);
}

// The keys of a list carry their pooling in their values. Those of a sequence are averaged.
void embedder::take_keys(const batch& rows) {
  const key_rows& keys = runner_.pass().keys_of_source(output_.feature->source);
  const range fields = output_.feature->columns;
  const table_pass table = runner_.last_table();
  const auto is_own = [&](const key_entry& entry) {
    return entry.field >= fields.first && entry.field < fields.end();
  };
  for (std::size_t row = 0; row < rows.rows; ++row) {
    const auto divisor =
        static_cast<float>(fields.count > 1 ? std::ranges::count_if(keys.row(row), is_own) : 1);
    for (std::size_t entry = keys.first_of(row); entry < keys.ends[row]; ++entry) {
      if (!is_own(keys.entries[entry]))
        continue;
      const float factor = keys.entries[entry].value / divisor;
      const float* const stored = &table.rows[table.slots[entry] * output_.width];
      for (std::size_t index = 0; index < output_.width; ++index)
        vectors_[row * output_.width + index] += factor * stored[index];
    }
  }
}

void embedder::take_numbers(const batch& rows) {
  const auto [number, columns] = *output_.feature;
  const std::vector<float>& values = rows.sources[model_.places[number].index];
  const std::size_t stride = element_count(model_.sources[number].row_shape);
  for (std::size_t row = 0; row < rows.rows; ++row)
    std::copy_n(&values[row * stride + columns.first], columns.count,
                &vectors_[row * columns.count]);
}

}  // namespace troupe::internal
