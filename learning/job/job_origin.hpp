#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/job.hpp"
#include "learning/data/dataset.hpp"
#include "learning/net/starting_values.hpp"
#include "learning/storage/checkpoint.hpp"
#include "learning/storage/run_label.hpp"

namespace troupe::internal {

inline constexpr const char* continue_from_key = "train.continue_from";
inline constexpr const char* init_from_key = "train.init_from";

/// What a job starts from: `train.continue_from` or `train.init_from`, opened, and the run that it
/// resumes.
struct job_origin {
  /// `out` is the folder of that run, if there may be one.
  explicit job_origin(const train_spec& train, const std::filesystem::path& out = {});

  /// What all that means for the job's data.
  data_request request_data(const job& spec, const parsing_share& share = {}) const;

  std::optional<run_label> resumed;
  /// Whether that run goes on from its own checkpoints alone, since what it started from is gone or
  /// may have moved on. Neither `continued` nor `weights` is opened then.
  bool is_detached = false;
  run_origin record;

  std::optional<checkpoint> continued;
  std::vector<named_weights> weights;
  /// Lines for the user.
  std::vector<std::string> notes;
};

}  // namespace troupe::internal
