#pragma once

// A shuffle mixes 64 blocks at a time. That is enough unless the rows of a block are alike, as in a
// file that is sorted by its label. Such rows are mixed once before training.

#include <cstdint>
#include <memory>

#include "learning/data/scan/ready_dataset.hpp"

namespace troupe::internal {

/// Tells whether labels differ far more between blocks than their spread within blocks explains.
class label_clustering {
 public:
  /// Equal labels must give equal numbers.
  void add(double label);
  void end_block();

  bool is_clustered() const;

 private:
  /// Sums are of differences from the first label, which lose nothing to a large common offset.
  double first_ = 0;
  double rows_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double blocks_ = 0;
  /// Each block's squared sum over its rows, added up.
  double block_squares_ = 0;
  double open_rows_ = 0;
  double open_sum_ = 0;
};

/// The same rows, in a temporary file whose every block is a fair sample of them all. Their order
/// is a pure function of `seed` and the blocks of `rows`, which is `whole` or a `subset_view` of
/// it.
std::shared_ptr<const dataset> mix_rows(const std::shared_ptr<const dataset>& rows,
                                        const ready_dataset& whole, std::uint64_t seed);

}  // namespace troupe::internal
