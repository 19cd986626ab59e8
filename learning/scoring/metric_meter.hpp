#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "learning/net/metrics/group_ranking.hpp"
#include "learning/net/metrics/ranking.hpp"
#include "learning/net/rbm_chain.hpp"
#include "learning/scoring/scorer.hpp"

namespace troupe::internal {

/// Scores labelled rows batch by batch, and gives the metrics over all of them.
class metric_meter {
 public:
  /// `saved` must outlive it.
  explicit metric_meter(const saved_model& saved);

  /// Errors are `bad_input`, and number the rows from `first_number`.
  void add(const batch& rows, std::uint64_t first_number);

  /// What has scored the last batch.
  const scorer& runner() const { return runner_; }

  /// `cutoffs` are the K of grouped metrics.
  named_metrics metrics(std::span<const std::uint32_t> cutoffs) const;

 private:
  const saved_model& saved_;
  scorer runner_;
  std::optional<gibbs_chain> chain_;
  loss_totals totals_;
  row_ranking ranking_;
  group_ranking groups_;
  std::vector<ranked_row> ranked_;
};

}  // namespace troupe::internal
