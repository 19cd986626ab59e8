#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "learning/data/batch.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/net/graph.hpp"
#include "learning/net/loss.hpp"
#include "learning/net/memory_plan.hpp"

namespace troupe::internal {

/// Which batch a pass is over.
struct pass_context {
  phase set = phase::test;
  /// Where the net's rows begin within the whole batch.
  std::size_t first_row = 0;
  /// Layers' random choices follow from `train.seed` and the batch's number.
  std::uint64_t seed = 0;
  std::uint64_t batch_number = 0;
  /// Whether to fill `net::layer_squares`.
  bool measures_layers = false;
};

/// One worker's activations for a graph. It owns no parameter or table and never communicates: the
/// caller runs layers one at a time, and lends each its values and the room for its gradients. For
/// one thread at a time, though not always the same one.
class net {
 public:
  /// Kernels use `threads` threads, whatever the environment says.
  net(std::shared_ptr<const graph> model, std::uint32_t threads);

  /// Starts a pass over `rows`, which must stay unchanged until the pass ends, and may be empty.
  /// A pass runs `forward` on each layer in order, then `loss`, and when training, `backward` on
  /// each layer in reverse.
  void begin(const batch& rows, const pass_context& context);
  void begin(const batch& rows, bool training) {
    begin(rows, pass_context{training ? phase::train : phase::test});
  }

  /// When training, before the `forward` or `backward` of a layer whose traits ask for sums: writes
  /// those of these rows. `take_sums` must then be given the totals over the whole batch. Without
  /// these calls, the net's rows count as the whole batch.
  void sum_forward(std::size_t layer, std::span<const float> values, std::span<double> out);
  void sum_backward(std::size_t layer, std::span<const float> values, std::span<double> out);
  void take_sums(std::size_t layer, std::span<const double> totals);

  /// `values` holds the layer's parameters, one after another. A layer with a table needs
  /// `table` too.
  void forward(std::size_t layer, std::span<const float> values, const table_pass& table = {});

  /// When training, also starts the gradient of the loss summed over rows / `batch_weight`.
  loss_totals loss(double batch_weight);

  /// Overwrites all of `gradients`, which is laid out as `values`, and all of `table.gradients`.
  /// The table's slots and rows must equal those given to `forward`.
  void backward(std::size_t layer, std::span<const float> values, std::span<float> gradients,
                const table_pass& table = {});

  /// After the forward pass: replaces `out` with each row's probabilities, one for each logit, or
  /// with its predicted number.
  void predict(std::vector<float>& out) const;

  /// After the forward pass: replaces `out` with the rows that have weight, or with none unless
  /// there are two classes.
  void rank_rows(std::vector<ranked_row>& out) const;

  /// After the forward pass: the first layer whose output holds a NaN or an infinity.
  std::optional<std::size_t> first_layer_not_finite() const;

  /// What a source or a layer gave in this pass, numbered as `graph_layer::input_numbers`, unless a
  /// later layer has worked in place on it.
  std::span<const float> output_of(std::size_t number) const { return outputs_[number]; }

  /// The gradient of what the loss reads. `loss` fills it, and `backward` starts from it.
  std::span<float> loss_gradient() { return memory(plan_.outputs.back().gradient); }

  /// Two for each layer: the sum of squares of its output, and that of the output's gradient.
  /// Empty unless the pass measures layers.
  const std::vector<double>& layer_squares() const { return squares_; }

 private:
  /// A layer's instance, and its memory in this pass.
  struct running_layer {
    std::unique_ptr<layer> instance;
    layer_pass pass;
    std::size_t value_count = 0;
    /// Totals for `forward` and then for `backward`, as far as this pass has got.
    std::vector<double> forward_sums;
    std::vector<double> backward_sums;
  };

  layer_pass& prepare_forward(std::size_t layer, std::span<const float> values);
  layer_pass& prepare_backward(std::size_t layer, std::span<const float> values);
  void pass_gradient_through(std::size_t layer);
  void measure(std::size_t place, std::span<const float> values);
  std::span<float> memory(std::optional<std::size_t> number);
  std::span<const float> read_source(std::size_t index);
  void check_lent(std::size_t layer, std::size_t count) const;
  void check_keys(std::size_t index) const;
  void lend_table(std::size_t layer, const table_pass& table);

  std::shared_ptr<const graph> model_;
  std::uint32_t threads_;
  memory_plan plan_;
  std::vector<buffer<float>> buffers_;
  std::vector<running_layer> layers_;
  /// The output of each source and then of each layer.
  std::vector<std::span<const float>> outputs_;
  const batch* rows_ = nullptr;
  pass_context context_;
  std::vector<double> squares_;
};

/// About how many bytes a net's activations and their gradients take for `rows` rows.
std::uint64_t activation_bytes(const graph& model, std::size_t rows);

}  // namespace troupe::internal
