#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learning/kernels/buffer.hpp"
#include "learning/net/losses/head.hpp"

namespace troupe::internal {

/// Takes one head's loss and metrics over one Worker's rows, batch after batch.
class head_scorer {
 public:
  /// `head` must outlive it. `number` is its place among the model's.
  head_scorer(const model_head& head, std::uint32_t number) : head_(&head), number_(number) {}

  /// Overwrites `gradient`, which is laid out as `output`, with that of the summed loss times the
  /// head's weight, divided by `batch_weight`. A row of weight 0, or without this head's label,
  /// counts in nothing.
  head_totals score(std::span<const float> output, const batch& rows, double batch_weight,
                    std::span<float> gradient, const item_pass* items = nullptr);

  /// Appends the rows of the last `score` that have weight, if there are two classes, or groups in
  /// which to rank a number. Its batch must be unchanged.
  void rank(std::vector<ranked_row>& out) const;

 private:
  std::span<const float> labels_in(const batch& rows);
  std::span<const float> weights_in(const batch& rows, std::span<const float> labels);

  const model_head* head_;
  std::uint32_t number_;
  scored_rows last_;
  std::span<const std::uint64_t> groups_;
  buffer<double> predictions_;
  /// Only for a batch with several labels a row.
  buffer<float> labels_;
  buffer<float> weights_;
};

}  // namespace troupe::internal
