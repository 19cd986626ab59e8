#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "config/option.hpp"
#include "learning/base/random.hpp"
#include "learning/data/dataset.hpp"

namespace troupe::internal {

extern const number_option keep_negatives_option;

/// `data.keep_negatives`: a seeded share of the training rows whose first label is 0 is kept. Those
/// rows take on the weight of the others, so the loss has the minimum that it would have on all
/// rows, and the model's probabilities need no correction.
class negative_sampling {
 public:
  negative_sampling(section& data, const data_request& request);

  /// Refuses to drop rows by a label that is not binary.
  void require_negatives(label_kind first) const;

  bool drops_rows() const { return share_ < 1; }

  /// To be asked once of each good row that would train, in their order.
  bool keeps(std::uint64_t row, float target, float weight);

  /// Gives the kept rows their weights. Refuses a share that keeps no negative.
  std::shared_ptr<const dataset> weighted(std::shared_ptr<const dataset> kept) const;

  /// A line for the user.
  std::string note() const;

 private:
  struct tally {
    std::uint64_t rows = 0;
    double weight = 0;
  };

  double negative_factor() const;

  double share_;
  random_stream random_;
  tally negatives_;
  tally kept_negatives_;
  double other_weight_ = 0;
};

}  // namespace troupe::internal
