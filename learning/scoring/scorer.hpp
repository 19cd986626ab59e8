#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learning/net/net.hpp"
#include "learning/scoring/saved_model.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {

/// Runs a saved model forward, on the calling thread alone. For one thread at a time.
class scorer {
 public:
  /// `saved` must outlive it.
  explicit scorer(const saved_model& saved);

  /// How many rows to give it at a time, so that its memory stays small.
  std::size_t batch_rows() const { return batch_rows_; }

  /// Returns each row's results, which last until the next call. A result that is not finite is
  /// `bad_input`, which numbers the rows from `first_number`.
  std::span<const float> predict(const batch& rows, std::uint64_t first_number);

  /// The same, but leaves it to the caller to look for results that are not finite.
  std::span<const float> predict_unchecked(const batch& rows);

  /// Runs only these layers, which ascend and include all that any of them reads. The last one's
  /// output is then in `pass`.
  void run_layers(const batch& rows, std::span<const std::size_t> layers);

  /// What the last layer that has run with a table was lent.
  const table_pass& last_table() const { return last_table_; }

  /// The pass of the last `predict`, of which `loss` is still to run.
  net& pass() { return net_; }
  const net& pass() const { return net_; }

  /// Whether some table has a row for this entry of the last batch. A table must read the source.
  bool knows(std::size_t source, std::size_t entry) const {
    return keys_[source].known[keys_[source].slots[entry]];
  }

 private:
  /// A source's keys in one batch.
  struct source_keys {
    key_numbering distinct;
    /// For each entry, the number of its key.
    std::vector<std::uint32_t> slots;
    /// For each number, whether some table has a row for it.
    std::vector<bool> known;
  };

  void number_keys();
  void run_layer(std::size_t layer);
  void gather_results(std::size_t rows);
  table_pass fetch_rows(const graph_layer& reader);

  const saved_model& saved_;
  std::size_t batch_rows_;
  net net_;
  /// One for each source.
  std::vector<source_keys> keys_;
  std::vector<std::size_t> places_;
  /// The rows of one table at a time, since no backward pass follows.
  std::vector<float> table_rows_;
  table_pass last_table_;
  std::vector<float> results_;
  std::vector<float> head_results_;
};

/// `results` has as many values for each row. Refuses any that is not finite in a row with weight.
void require_finite_results(const batch& rows, std::span<const float> results,
                            std::uint64_t first_number);

}  // namespace troupe::internal
