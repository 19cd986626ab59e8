#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/checkpoint/checkpoint.hpp"
#include "learning/data/dataset.hpp"
#include "learning/net/starting_values.hpp"

namespace troupe::internal {

/// What a job starts from: `train.continue_from` or `train.init_from`, opened.
struct job_origin {
  explicit job_origin(const train_spec& train);

  /// What all that means for the job's data. `resumed` is the preprocessing of the run in its own
  /// folder, or empty.
  data_request request_data(const job& spec, glob_matches frozen_globs, std::string resumed) const;

  /// Refuses weights that were trained on other inputs or classes than `model` gives them.
  void require_read_alike(const graph& model, const starting_values& initial,
                          const preprocessor& ours) const;

  std::optional<checkpoint> continued;
  std::vector<named_weights> weights;
  /// Lines for the user.
  std::vector<std::string> notes;
};

}  // namespace troupe::internal
