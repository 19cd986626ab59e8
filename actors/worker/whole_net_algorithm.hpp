#pragma once

#include <array>
#include <optional>

#include "actors/worker/worker_algorithm.hpp"
#include "learning/data/batch_reader.hpp"
#include "learning/plan/parameter_views.hpp"

namespace troupe::internal {

/// The frame of an algorithm whose round is one computation, on all of a model without tables:
/// fetch every bucket, compute, push every bucket, and meanwhile read the next batch.
class whole_net_algorithm : public worker_algorithm {
 public:
  whole_net_algorithm(const training_setup& setup, std::uint32_t rank);

  const operation_list& operations(phase set) const final {
    return set == phase::train ? training_ : evaluation_;
  }

  void compute(const operation& task, const round_order& round, workspace& buffers) final;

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

  const prepared_job& job() const { return job_; }
  net& layers() { return net_; }
  parameter_views& lender() { return lender_; }

 private:
  void read(batch_number wanted);

  const prepared_job& job_;
  buffer_pool& pool_;
  std::uint32_t rank_;
  operation_list training_;
  operation_list evaluation_;
  parameter_views lender_;
  net net_;
  /// By phase.
  std::array<std::optional<batch_reader>, phase_words.size()> readers_;
  std::optional<batch_number> batch_read_;
  batch_part part_;
  std::vector<ranked_row> ranked_;
};

std::unique_ptr<worker_algorithm> make_contrastive_divergence(const training_setup& setup,
                                                              std::uint32_t rank);

/// One that the program has registered.
std::unique_ptr<worker_algorithm> make_own_algorithm(const training_setup& setup,
                                                     std::uint32_t rank);

}  // namespace troupe::internal
