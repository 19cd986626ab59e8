#pragma once

// What a job's features take over from the model that its training starts from.

#include <memory>
#include <string>
#include <vector>

#include "learning/data/features/feature_set.hpp"

namespace troupe::internal {

/// Gives each feature what the earlier one of its name has learnt. If the job continues a run, it
/// refuses one that is read otherwise than that was. Features may come, go and change places.
void inherit_features(const feature_set& features, numeric_transforms& transforms,
                      const feature_set& earlier, const numeric_transforms& earlier_transforms,
                      const lineage& origin);

/// The features by which a run's history knows its rows. They stay those of the first job while
/// others come and go, and the columns of those that have gone are still read where they are there.
struct history_features {
  /// Reads what `to_json` wrote, or gives null.
  static std::shared_ptr<const history_features> from_saved(section& saved, reading_rules rules);

  /// As a member of an object, after a comma.
  std::string to_json() const;

  /// Its columns, as a file that may lack them is asked for them.
  std::vector<column> witnesses() const;

  /// Whether a job with these inputs can have the same rows at all.
  bool shares_column_with(const table_columns& other) const;

  /// Only inputs.
  table_columns columns;
  feature_set features;
};

}  // namespace troupe::internal
