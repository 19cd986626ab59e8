#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "learning/base/file_io.hpp"
#include "learning/job/prepared_job.hpp"
#include "library/job/job_telemetry.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// Turns the Barrier's reports into lines of `metrics.jsonl`, and into what the terminal shows. It
/// passes each line on to the job's telemetry.
class progress_log {
 public:
  /// Both must outlive it.
  progress_log(const prepared_job& job, job_telemetry& telemetry)
      : job_(job), telemetry_(telemetry) {}

  /// Goes back to a checkpoint. Starts `file` with the lines of `earlier` up to there, since the
  /// later steps will be done again, and keeps it open wherever it is moved.
  void restart(const job_position& start, const std::filesystem::path& earlier,
               const std::filesystem::path& file);

  /// Draws the curves anew from the lines of `earlier` up to that step, and returns those lines.
  std::string replay(const std::filesystem::path& earlier, std::uint64_t last_step) const;

  /// These show a report at once and never wait for the disk, where a checkpoint may be in the way.
  /// They may be called beside `save`, which adds their lines to the file.
  void add(const message::progress& report);
  void add(const message::measured& report);
  void save();

 private:
  void add_line(const nlohmann::ordered_json& line);
  void print_progress(const message::progress& report, double speed);

  const prepared_job& job_;
  job_telemetry& telemetry_;
  std::optional<file_writer> file_;
  job_position start_;
  std::optional<duration> last_shown_;

  std::mutex mutex_;
  std::string unsaved_;
};

}  // namespace troupe::internal
