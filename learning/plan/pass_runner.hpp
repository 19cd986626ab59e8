#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "learning/net/net.hpp"
#include "learning/plan/parameter_views.hpp"
#include "learning/plan/pass_operations.hpp"
#include "learning/plan/round_memory.hpp"

namespace troupe::internal {

/// Does the arithmetic of one Worker's back-propagation. Its caller reads the batches, looks up
/// tables' rows, takes the loss from `pass`, and runs the exchanges.
class pass_runner {
 public:
  /// `layout` must outlive it. `batch_sizes` is as for `worker_exchanges`.
  pass_runner(const std::shared_ptr<const graph>& model, const plan& layout, std::uint32_t rank,
              const std::vector<std::size_t>& batch_sizes, std::uint32_t threads);

  const operation_list& operations(phase set) const {
    return set == phase::train ? training_ : evaluation_;
  }

  net& pass() { return net_; }
  const net& pass() const { return net_; }

  /// As `net::begin`.
  void begin(std::span<const batch> rows, std::size_t batch_rows, const pass_context& context);

  /// Runs an operation on a layer or a connection.
  void compute(const operation& task, round_memory& memory, const table_pass& table = {});

 private:
  struct factored_layer {
    std::uint32_t bucket = 0;
    /// One for each of the bucket's slices.
    std::vector<std::span<const float>> weight_runs;
  };

  /// Returns the layer's `values`, having lent the net the weight of one that is factored.
  std::span<const float> lend_values(std::size_t layer, round_memory& memory);
  void run_backward(std::size_t layer, round_memory& memory, const table_pass& table);
  void take_sums(std::size_t layer, direction way, round_memory& memory);
  void pack(std::size_t connection, direction way, round_memory& memory);
  void unpack(std::size_t connection, direction way, round_memory& memory);

  /// The activations that a connection's traffic leaves and reaches, and what this rank sends from.
  struct ends {
    const activation& from;
    const activation& to;
    std::span<const float> values;
  };
  ends ends_of(std::size_t connection, direction way);

  const graph& model_;
  const plan& layout_;
  std::uint32_t rank_;
  worker_exchanges exchanges_;
  operation_list training_;
  operation_list evaluation_;
  parameter_views parameters_;
  net net_;
  /// By layer.
  std::map<std::size_t, factored_layer> factored_;
  std::size_t batch_rows_ = 0;
  bool is_training_ = false;
};

}  // namespace troupe::internal
