#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/net/activation_store.hpp"
#include "learning/net/graph/graph.hpp"
#include "learning/net/losses/head_scorer.hpp"

namespace troupe::internal {

/// Which batch a pass is over.
struct pass_context {
  phase set = phase::test;
  /// Where the rows that a whole net is given begin within the group's batch.
  std::size_t first_row = 0;
  /// Layers' random choices follow from `train.seed` and the batch's number.
  std::uint64_t seed = 0;
  std::uint64_t batch_number = 0;
  /// Whether to fill `net::layer_squares`.
  bool measures_layers = false;
  /// For a training pass. Others use float32, as scoring a saved model does.
  precision factors = precision::float32;
  /// Of the training rows, for a model with towers.
  const item_counts* items = nullptr;
};

/// Runs a graph's layers and heads for one worker. It owns no parameter or table and never
/// communicates: the caller runs layers one at a time, and lends each its values and the room for
/// its gradients. For one thread at a time, though not always the same one.
class net {
 public:
  /// The whole graph. Kernels use `threads` threads, whatever the environment says.
  net(const std::shared_ptr<const graph>& model, std::uint32_t threads)
      : net(model, threads, whole_graph(*model), 0) {}

  /// One rank's blocks of it.
  net(std::shared_ptr<const graph> model, std::uint32_t threads, partitioned_graph parts,
      std::uint32_t rank);

  /// Starts a whole net's pass over `rows`, which must stay unchanged until the pass ends, and may
  /// be empty. A pass runs `forward` on each layer in order, then `loss`, and when training,
  /// `backward` on each layer in reverse.
  void begin(const batch& rows, const pass_context& context);

  /// The rows of each batch that this rank must read.
  const std::vector<row_share>& shares() const { return store_.shares(); }

  /// Starts a rank's pass over a batch of `batch_rows`. `rows` has one for each of `shares`.
  void begin(std::span<const batch> rows, std::size_t batch_rows, const pass_context& context);

  /// The keys of this pass that any reader of a table looks up. They last until the next call. The
  /// caller gives each a slot, so a key has one row however many readers meet it. Their fields
  /// count through the table's `key_inputs`.
  std::span<const key_entry> keys_of_table(std::size_t table) {
    return store_.keys_of_table(table);
  }

  /// Those among them that are this reader's. It must be lent just their slots.
  range keys_of_reader(std::size_t layer) const { return store_.keys_of_reader(layer); }

  /// In a whole net's pass: those of one of the graph's sources.
  const key_rows& keys_of_source(std::size_t number) const { return store_.keys_of(number); }

  /// When training, before the `forward` or `backward` of a layer whose traits ask for sums: writes
  /// those of these rows. `take_sums` must then be given the totals over the whole batch. Without
  /// these calls, the net's rows count as the whole batch.
  void sum_forward(std::size_t layer, std::span<const float> values, std::span<double> out);
  void sum_backward(std::size_t layer, std::span<const float> values, std::span<double> out);
  void take_sums(std::size_t layer, std::span<const double> totals);

  /// For a layer that `has_factors`, before its `forward`: sets `layer_pass::weight_runs`, which
  /// must last through the pass.
  void lend_weight(std::size_t layer, std::span<const std::span<const float>> runs) {
    layers_[layer].pass.weight_runs = runs;
  }

  /// How many rows the layer has in this pass.
  std::size_t rows_of_layer(std::size_t layer) const {
    return store_.rows_of(number_of(layer)).count;
  }

  /// `values` holds this rank's part of the layer's tensors, one after another. A layer with a
  /// table needs `table` too.
  void forward(std::size_t layer, std::span<const float> values, const table_pass& table = {});

  /// When training, also starts the gradient of `loss_totals::loss` / `batch_weight`.
  loss_totals loss(double batch_weight);

  /// Overwrites all of `gradients`, which is laid out as `values`, and all of `table.gradients`.
  /// The table's slots and rows must equal those given to `forward`. All readers of one table must
  /// be lent the same room for its gradients: the last of them overwrites that, and each other adds
  /// to it. A frozen table needs none.
  void backward(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                const table_pass& table = {});

  /// After the forward pass: replaces `out` with each row's probabilities, one for each logit, or
  /// with its predicted number or its pair's score.
  void predict(std::vector<float>& out, std::size_t head = 0) const;

  /// After `loss`: replaces `out` with the rows that have weight, for each head with two classes.
  void rank_rows(std::vector<ranked_row>& out) const;

  /// After the forward pass: the first layer whose output holds a NaN or an infinity.
  std::optional<std::size_t> first_layer_not_finite() const;

  /// Two for each layer: the sum of squares of its output, and that of the output's gradient.
  /// Empty unless the pass measures layers.
  const std::vector<double>& layer_squares() const { return squares_; }

  /// An activation's values in this pass, unless a later layer has worked in place on them. Sources
  /// and layers are numbered as in `graph_layer::input_numbers`.
  std::span<const float> output_of(std::size_t number) const { return store_.values(number); }
  std::span<float> gradient_of(std::size_t number) { return store_.gradient(number); }

  /// The gradient of what a head reads. `loss` fills it, and `backward` starts from it.
  std::span<float> loss_gradient(std::size_t head = 0) {
    return gradient_of(store_.parts().scored[head]);
  }

  /// The caller runs connections: it fills their output forward. Backward it fills their input's
  /// gradient, and then calls `keep_input_gradients`.
  std::span<float> room_for_output(std::size_t number) { return store_.room_for_values(number); }
  std::span<float> room_for_input_gradient(std::size_t number) {
    return store_.room_for_input_gradient(number, 0);
  }
  void keep_input_gradients(std::size_t number) { store_.keep_input_gradients(number); }

 private:
  /// A layer's instance, and its memory in this pass.
  struct running_layer {
    /// Null if this rank has no block of it.
    std::unique_ptr<layer> instance;
    layer_pass pass;
    std::size_t value_count = 0;
    /// Of a `relu` whose work the next layer can do.
    bool is_absorbed = false;
    /// Whether a later layer reads its table too.
    bool adds_to_table_gradients = false;
    /// Totals for `forward` and then for `backward`, as far as this pass has got.
    std::vector<double> forward_sums;
    std::vector<double> backward_sums;
  };

  void add_layer(std::size_t layer, std::uint32_t rank);
  bool can_absorb_previous(std::size_t layer) const;
  std::optional<item_pass> items_of_batch();
  void reset(const pass_context& context);
  /// A pass that measures layers needs the output of each.
  bool is_skipped(std::size_t layer) const {
    return layers_[layer].is_absorbed && !context_.measures_layers;
  }
  std::size_t number_of(std::size_t layer) const { return store_.parts().first_layer + layer; }
  bool has_rows(std::size_t layer) const { return rows_of_layer(layer) > 0; }
  layer_pass& prepare_forward(std::size_t layer, std::span<const float> values);
  layer_pass& prepare_backward(std::size_t layer, std::span<const float> values);
  void write_gradients(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                       const table_pass& table);
  void pass_gradient_through(std::size_t layer);
  void measure(std::size_t place, std::span<const float> values);
  void check_lent(std::size_t layer, std::size_t count) const;
  void lend_table(std::size_t layer, const table_pass& table);

  std::shared_ptr<const graph> model_;
  std::uint32_t threads_;
  activation_store store_;
  std::vector<running_layer> layers_;
  std::vector<head_scorer> heads_;
  /// One reader's part of the gradients of a shared table.
  buffer<float> table_gradients_;

  pass_context context_;
  std::vector<double> squares_;
};

}  // namespace troupe::internal
