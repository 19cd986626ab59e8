#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/net/memory_plan.hpp"

namespace troupe::internal {

/// One rank's rows, values and gradients of each activation, in the pass under way. Activations are
/// known by their numbers in `partitioned_graph::activations`.
class activation_store {
 public:
  /// `model` must outlive it.
  activation_store(const graph& model, partitioned_graph parts, std::uint32_t rank);

  const partitioned_graph& parts() const { return parts_; }
  const memory_plan& plan() const { return plan_; }

  /// The rows of each batch that this rank must read.
  const std::vector<row_share>& shares() const { return shares_; }

  /// These start a pass, and refuse rows that lack what the model reads. The first is for a whole
  /// graph, and the second takes a batch for each of `shares`.
  void begin(const batch& rows, std::size_t first_row);
  void begin(std::span<const batch> rows, std::size_t batch_rows);

  /// Within the group's batch.
  range rows_of(std::size_t number) const { return rows_[number]; }

  /// Every activation has one but a layer that divides features, or a connection that no loss
  /// reads.
  bool has_batch(std::size_t number) const { return share_of_[number].has_value(); }
  const batch& batch_of(std::size_t number) const { return batches_[share_of_[number].value()]; }

  std::span<const float> values(std::size_t number) const { return values_[number]; }
  std::span<float> room_for_values(std::size_t number);

  /// Empty if nothing needs it.
  std::span<float> gradient(std::size_t number) { return memory(plan_.outputs[number].gradient); }

  /// Each reader of an activation writes a part of its gradient, and then keeps that, which adds it
  /// to the parts of the readers that came before.
  std::span<float> room_for_input_gradient(std::size_t number, std::size_t input) {
    return memory(plan_.input_gradients[number][input]);
  }
  void keep_input_gradients(std::size_t number);

  /// The same for a head.
  std::span<float> room_for_head_gradient(std::size_t head) {
    return memory(plan_.head_gradients[head]);
  }
  void keep_head_gradient(std::size_t head) {
    keep_gradient(parts_.scored[head], plan_.head_gradients[head]);
  }

  /// And for a loss that reads the whole batch's items.
  std::span<float> room_for_item_gradient() { return memory(plan_.item_gradient); }
  void keep_item_gradient() { keep_gradient(parts_.items.value(), plan_.item_gradient); }

  /// Of a source of keys.
  const key_rows& keys_of(std::size_t number) const;

  /// As in `net`.
  std::span<const key_entry> keys_of_table(std::size_t table);
  range keys_of_reader(std::size_t layer) const;

 private:
  void add_share(std::size_t number);
  void take_batches(std::span<const batch> rows);
  std::span<const float> read_source(std::size_t number);
  void keep_gradient(std::size_t number, std::optional<std::size_t> part);
  std::span<float> memory(std::optional<std::size_t> number);

  const graph* model_;
  partitioned_graph parts_;
  std::uint32_t rank_;
  memory_plan plan_;
  std::vector<buffer<float>> buffers_;
  std::vector<row_share> shares_;
  std::span<const batch> batches_;

  /// By activation: its place in `shares_` if it needs a batch, and its rows and values.
  std::vector<std::optional<std::size_t>> share_of_;
  std::vector<range> rows_;
  std::vector<std::span<const float>> values_;
  /// Filled for a source that is a run of another's fields.
  std::vector<key_rows> selected_keys_;

  /// By table, its `key_inputs`.
  std::vector<std::vector<std::size_t>> key_inputs_;
  std::vector<key_entry> joined_keys_;
};

}  // namespace troupe::internal
