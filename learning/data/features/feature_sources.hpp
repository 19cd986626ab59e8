#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "learning/data/features/feature_set.hpp"

namespace troupe::internal {

/// The sources that features give a model: `numeric`, `categorical`, and then one for each feature.
/// It refers to the features.
class feature_sources {
 public:
  feature_sources() = default;
  explicit feature_sources(const feature_set& features);

  const std::vector<source>& sources() const { return sources_; }

  /// Appends rows to `numeric`, `categorical` and `batch::wanted_features`.
  void fill(std::span<const ready_row> rows, const numeric_transforms& transforms,
            batch& out) const;

 private:
  /// A feature, and where it has its first value in a row of `numeric` or its key among the words.
  struct member {
    const feature* given = nullptr;
    std::size_t first = 0;
    bool is_stored_key = false;
  };

  void fill_numeric(std::span<const ready_row> rows, const numeric_transforms& transforms,
                    std::vector<float>& out) const;
  static void fill_keys(std::span<const member> fields, std::span<const ready_row> rows,
                        key_rows& out);
  /// The same where all keys are stored, one after another.
  static void copy_keys(std::span<const member> fields, std::span<const ready_row> rows,
                        key_rows& out);

  std::vector<source> sources_;
  std::vector<member> values_;
  std::vector<member> fields_;
  /// For each source that is one feature.
  std::vector<member> own_;
  std::size_t number_count_ = 0;
  std::size_t value_count_ = 0;
};

}  // namespace troupe::internal
