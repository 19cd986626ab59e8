#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learning/data/dataset.hpp"
#include "learning/data/features/feature_set.hpp"

namespace troupe::internal {

/// What `troupe data` says of each feature.
class feature_survey {
 public:
  explicit feature_survey(const feature_set& features)
      : features_(features), missing_(features.all().size()) {}

  /// Takes a training row.
  void observe(row_words words);

  /// Reads all of `training` to count keys, in about a megabyte for each feature. `first` are a
  /// file's first rows.
  data_listing listing(const dataset& training, const extracted_rows& first) const;

 private:
  feature_set features_;
  std::vector<std::uint64_t> missing_;
  std::uint64_t rows_ = 0;
};

}  // namespace troupe::internal
