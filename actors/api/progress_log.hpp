#pragma once

#include <filesystem>
#include <optional>

#include "learning/prepared_job.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// Turns the Barrier's reports into `metrics.jsonl` and the progress line.
class progress_log {
 public:
  progress_log(const prepared_job& job, std::filesystem::path file);

  /// Goes back to a checkpoint, and drops the lines after it, whose steps will be done again.
  void rewind(const cut& start);

  void report(const message::progress& news);

 private:
  const prepared_job& job_;
  std::filesystem::path file_;
  cut start_;
  std::optional<duration> last_shown_;
};

}  // namespace troupe::internal
