#pragma once

#include <memory>
#include <vector>

#include "actors/node/training_setup.hpp"
#include "learning/net/net.hpp"
#include "learning/plan/operations.hpp"

namespace troupe::internal {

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
  /// The float64 numbers that a `collective` sums over all Workers.
  payload sums;
  /// Of this Worker's rows in this round.
  loss_totals totals;
  payload ranked;
  /// Of the whole sets, once their rounds are over.
  message::complete results;
};

/// Says what a Worker does in each round, and does the computing. It never communicates.
class worker_algorithm {
 public:
  virtual ~worker_algorithm() = default;

  /// The list lives as long as the algorithm.
  virtual const operation_list& operations(std::uint64_t round) const = 0;

  /// Runs on the Worker's lane.
  virtual void compute(const operation& task, std::uint64_t round, workspace& buffers) = 0;
};

std::unique_ptr<worker_algorithm> make_back_propagation(const training_setup& setup,
                                                        std::uint32_t rank);

}  // namespace troupe::internal
