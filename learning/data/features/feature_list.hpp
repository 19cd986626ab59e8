#pragma once

#include <memory>
#include <span>
#include <vector>

#include "learning/data/features/feature.hpp"
#include "learning/data/features/transforms.hpp"

namespace troupe::internal {

using feature_list = std::vector<std::shared_ptr<feature>>;

extern const list_option features_option;

/// Reads a job's `features`, and adds their columns and transforms. If the short form can say the
/// same, they become that, so that both give one model.
feature_list read_features(section& data, table_columns& columns, numeric_transforms& transforms);

/// Reads a model's, and adds their columns.
feature_list read_saved_features(section& saved, table_columns& columns);

/// A feature for each of `inputs` that is numeric or categorical.
feature_list short_form_features(std::span<const column> inputs);

}  // namespace troupe::internal
