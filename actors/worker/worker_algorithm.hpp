#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "actors/runtime/training_setup.hpp"
#include "learning/base/phase.hpp"
#include "learning/net/net.hpp"
#include "learning/plan/operations.hpp"

namespace troupe::internal {

/// A batch of one of the job's sets. Training batches are numbered through all epochs, and the
/// number is the step from which random choices are made.
struct batch_number {
  phase set = phase::train;
  std::uint64_t number = 0;

  bool operator==(const batch_number&) const = default;
};

/// What one round is for. All Workers of a group get the same orders.
struct round_order {
  batch_number batch;
  /// The next round's, to read ahead.
  std::optional<batch_number> next;
  /// How many steps are done, for messages.
  std::uint64_t step = 0;
  /// Whether to fill `workspace::layer_squares`.
  bool measures_layers = false;
  bool next_measures_layers = false;
};

/// The buffers that a round's operations pass between compute and exchanges. Dependencies keep an
/// exchange and a computation from touching the same one at once.
struct workspace {
  /// By bucket: what `fetch` brought, and what `push` sends.
  std::vector<payload> values;
  std::vector<payload> gradients;
  /// Whether no row of the whole batch has weight.
  bool weightless = false;
  /// By lookup: what `pull` asks for and brings, and what `push_rows` sends.
  std::vector<key_list> keys;
  std::vector<table_rows> rows;
  std::vector<table_rows> row_gradients;
  /// By subject: what a `collective` or a `send` takes, and the room that a `receive` takes. A
  /// `collective` and a `receive` put their result there, which must only be read.
  std::vector<payload> exchanged;
  /// Of this Worker's rows in this round.
  loss_totals totals;
  payload ranked;
  /// For each of the graph's layers, the sum of squares of this Worker's part of its output, and
  /// then that of the output's gradient.
  std::vector<double> layer_squares;
};

/// Says what a Worker does in each round, and does the computing. It never communicates.
///
/// A training round must fetch and push every bucket to which the Worker contributes, and pull and
/// push every lookup; any other round must pull every lookup.
class worker_algorithm {
 public:
  virtual ~worker_algorithm() = default;

  /// The list lives as long as the algorithm.
  virtual const operation_list& operations(phase set) const = 0;

  /// Runs on the Worker's compute thread.
  virtual void compute(const operation& task, const round_order& round, workspace& buffers) = 0;
};

/// That which the job names. `rank` counts within the Worker's group.
std::unique_ptr<worker_algorithm> make_worker_algorithm(const training_setup& setup,
                                                        std::uint32_t rank);

std::unique_ptr<worker_algorithm> make_back_propagation(const training_setup& setup,
                                                        std::uint32_t rank);

}  // namespace troupe::internal
