#include "learning/data/scan/negative_sampling.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "learning/data/dataset_view.hpp"

namespace troupe::internal {
namespace {

class weighted_negatives final : public dataset_view {
 public:
  weighted_negatives(std::shared_ptr<const dataset> kept, double factor, double mean_factor)
      : dataset_view(std::move(kept)),
        factor_(static_cast<float>(factor)),
        mean_factor_(mean_factor) {}

  void read(std::span<const row_location> rows, batch& out) const override {
    whole().read(rows, out);
    for (std::size_t row = 0; row < out.rows; ++row)
      out.weights[row] *= out.labels[row * out.label_count] == 0 ? factor_ : 1;
  }

  /// What such a batch weighs on average. Dividing by its own weight would favour batches with many
  /// positives, and so raise the probabilities, most of all for small batches.
  double weight(std::span<const row_location> rows) const override {
    return whole().weight(rows) * mean_factor_;
  }

 private:
  float factor_;
  double mean_factor_;
};

}  // namespace

constinit const number_option keep_negatives_option{
    "keep_negatives",
    "The share of the negative training rows to train on. They are weighted so that probabilities "
    "stay calibrated.",
    {0, 1},
    1.0,
    open_end::least};

negative_sampling::negative_sampling(section& data, const data_request& request)
    : share_(keep_negatives_option.read(data)), random_(request.seed, "negatives") {
  if (share_ == 0)
    throw data.refuse(keep_negatives_option, "must be above 0, or only positives would be left");
}

void negative_sampling::require_negatives(label_kind first) const {
  if (drops_rows() && first != label_kind::binary) {
    throw bad_input(
        "data.keep_negatives: only the labels of the loss binary_cross_entropy have negatives; "
        "remove this key, or use that loss. Of several labels, the first counts");
  }
}

bool negative_sampling::keeps(std::uint64_t row, float target, float weight) {
  if (target != 0) {
    other_weight_ += weight;
    return true;
  }
  const auto add_to = [weight](tally& sum) { sum = {sum.rows + 1, sum.weight + weight}; };
  add_to(negatives_);
  const bool is_kept = std::ldexp(static_cast<double>(random_.bits(row) >> 11U), -53) < share_;
  if (is_kept)
    add_to(kept_negatives_);
  return is_kept;
}

/// By what the sample turned out to be, which is more exact than the inverse of the share.
double negative_sampling::negative_factor() const {
  return negatives_.weight == 0 ? 1 : negatives_.weight / kept_negatives_.weight;
}

std::shared_ptr<const dataset> negative_sampling::weighted(
    std::shared_ptr<const dataset> kept) const {
  if ((kept_negatives_.weight == 0 && negatives_.weight > 0) || kept->rows() == 0) {
    throw bad_input("data.keep_negatives: {} keeps none of the {} negative training rows; raise it",
                    share_, negatives_.rows);
  }
  const double before = other_weight_ + kept_negatives_.weight;
  return std::make_shared<weighted_negatives>(
      std::move(kept), negative_factor(),
      before == 0 ? 1 : (other_weight_ + negatives_.weight) / before);
}

std::string negative_sampling::note() const {
  return fmt::format(
      "data.keep_negatives: {} of the {} negative training rows are kept, and each counts {:.4g} "
      "times",
      kept_negatives_.rows, negatives_.rows, negative_factor());
}

}  // namespace troupe::internal
