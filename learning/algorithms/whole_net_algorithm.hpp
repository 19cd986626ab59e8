#pragma once

#include <optional>
#include <string>
#include <vector>

#include "learning/algorithms/algorithm_type.hpp"
#include "learning/algorithms/set_readers.hpp"
#include "learning/algorithms/worker_algorithm.hpp"
#include "learning/net/net.hpp"
#include "learning/plan/parameter_views.hpp"

namespace troupe::internal {

/// The base of an algorithm whose round is one computation, on the whole of a model without tables.
/// A round fetches every bucket, computes, pushes every bucket, and meanwhile reads the next batch.
class whole_net_algorithm : public worker_algorithm {
 public:
  /// `name` is what traces and errors call the computation.
  whole_net_algorithm(const algorithm_setup& setup, std::string name);

  const operation_list& operations(phase set) const final {
    return set == phase::train ? training_ : evaluation_;
  }

  void compute(const operation& task, const round_order& round, round_buffers& buffers) final;

 protected:
  /// This Worker's rows of a batch. There may be none.
  struct batch_part {
    batch rows;
    /// Where they begin within the whole batch, and its weight.
    std::size_t first_row = 0;
    double batch_weight = 0;
  };

  /// Adds the rows' gradients to those in `buckets`, which start as zeros.
  virtual loss_totals train(const round_order& round, batch_part& part, bucket_memory& buckets) = 0;

  /// For a batch of the validation or test set. `ranked` is as for `net::rank_rows`.
  virtual loss_totals measure(const round_order& round, const batch_part& part,
                              bucket_memory& buckets, std::vector<ranked_row>& ranked) = 0;

  /// Begins a pass in the phase `set`, and runs the first `count` layers.
  void run_layers(std::size_t count, phase set, const round_order& round, const batch_part& part,
                  bucket_memory& buckets);

  const graph& model() const { return *setup_.model; }
  const plan& layout() const { return setup_.layout; }
  std::uint64_t job_seed() const { return setup_.spec.train.seed; }
  net& layers() { return net_; }
  parameter_views& parameters() { return parameters_; }

 private:
  void read(batch_number wanted);

  algorithm_setup setup_;
  std::string name_;
  operation_list training_;
  operation_list evaluation_;
  parameter_views parameters_;
  net net_;
  set_readers readers_;
  std::optional<batch_number> batch_read_;
  batch_part part_;
  std::vector<ranked_row> ranked_;
};

/// Refuses a model with tables or several heads, and a plan that divides the model among Workers.
void require_whole_dense_net(const algorithm_request& request);

}  // namespace troupe::internal
