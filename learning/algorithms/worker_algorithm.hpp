#pragma once

// A worker algorithm turns a Worker's rows into gradients. It lists the operations of a round, and
// does those that compute. It never communicates: the Worker does all the others.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/base/phase.hpp"
#include "learning/data/dataset.hpp"
#include "learning/net/metrics/metrics.hpp"
#include "learning/plan/operations.hpp"
#include "learning/plan/plan.hpp"
#include "learning/plan/round_memory.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {

/// What one Worker's instance of an algorithm is made from. The references must outlive it.
struct algorithm_setup {
  const job& spec;
  const job_data& data;
  std::shared_ptr<const graph> model;
  const plan& layout;
  /// Within the Worker's group.
  std::uint32_t rank = 0;
  /// Of the training rows, for a model with towers.
  const item_counts* items = nullptr;
};

/// A batch of one of the job's sets. Training batches are numbered through all epochs, and random
/// choices follow from that number.
struct batch_number {
  phase set = phase::train;
  std::uint64_t number = 0;

  bool operator==(const batch_number&) const = default;
};

/// What one round is for. It is the same for all Workers of a group.
struct round_order {
  batch_number batch;
  /// The next round's batch, to be read ahead.
  std::optional<batch_number> next;
  /// How many steps are done, for error messages.
  std::uint64_t step = 0;
  /// Whether to fill `round_results::layer_squares`, in this round and in the next.
  bool measures_layers = false;
  bool next_measures_layers = false;

  /// How an error message begins.
  std::string describe() const {
    return (batch.set == phase::train ? "step " : "measuring the model after step ") +
           std::to_string(step);
  }
};

/// What a round yields beside gradients.
struct round_results {
  /// Over this Worker's rows.
  loss_totals totals;
  /// Whether no row of the whole batch has weight.
  bool weightless = false;
  /// For each of the graph's layers, the sum of squares of this Worker's part of its output, and
  /// then that of the output's gradient.
  std::vector<double> layer_squares;
};

/// All that passes between an algorithm's computations and the Worker's exchanges. The operations'
/// dependencies must keep the two from touching the same buffer at once.
class round_buffers : public round_memory {
 public:
  /// Sets the keys whose rows the lookup's next `pull` asks for.
  virtual void set_keys(std::uint32_t lookup, const batch_keys& keys) = 0;

  /// What that `pull` brought for one of the lookup's tables.
  virtual std::span<const float> rows(table_place table) = 0;

  /// Room for the gradients of those rows, which `push_rows` sends. It is the same each time in a
  /// round, since layers may share a table. At first it holds anything.
  virtual std::span<float> row_gradients(table_place table) = 0;

  /// Sets the rows that the Barrier is to rank, for the AUC.
  virtual void set_ranked(std::span<const ranked_row> ranked) = 0;

  virtual round_results& results() = 0;
};

/// One Worker's instance of an algorithm. Making one starts no thread.
///
/// A training round must fetch and push every bucket to which the Worker contributes, and pull and
/// push every lookup. Any other round must pull every lookup.
class worker_algorithm {
 public:
  virtual ~worker_algorithm() = default;

  /// The list lives as long as the algorithm.
  virtual const operation_list& operations(phase set) const = 0;

  /// Does one of the list's compute operations, on the Worker's compute thread.
  virtual void compute(const operation& task, const round_order& round, round_buffers& buffers) = 0;
};

}  // namespace troupe::internal
