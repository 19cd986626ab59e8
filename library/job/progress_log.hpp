#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "actors/monitor/telemetry_cache.hpp"
#include "learning/job/prepared_job.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// Turns the Barrier's reports into `metrics.jsonl`, the progress line and the cache's curves.
class progress_log {
 public:
  /// `cache` may be null.
  progress_log(const prepared_job& job, telemetry_cache* cache);

  /// Goes back to a checkpoint. Starts `file` with the lines of `earlier` up to there, since the
  /// later steps will be done again, and keeps it open wherever it is moved.
  void restart(const cut& start, const std::filesystem::path& earlier,
               const std::filesystem::path& file);

  /// Puts the lines of `earlier` up to that step on the cache, and returns them.
  std::string replay(const std::filesystem::path& earlier, std::uint64_t last_step) const;

  /// These show the news at once and never wait for the disk, where a checkpoint may be in the way.
  /// They may be called beside `save`, which adds their lines to the file.
  void show(const message::progress& news);
  void show(const message::measured& news);
  void save();

  /// Why the next recovery happens. Any thread may call it.
  void note_loss(const std::string& cause);

  /// The last `restart` was a recovery.
  void show_recovery();

  /// Puts the final figures on the cache.
  void show_end(const run_summary& summary) const;

 private:
  void add_line(const std::string& line);

  const prepared_job& job_;
  telemetry_cache* cache_;
  std::optional<file_writer> file_;
  cut start_;
  /// How far the job had come before the last `restart`.
  std::uint64_t reached_step_ = 0;
  std::optional<duration> last_shown_;

  std::mutex mutex_;
  std::string unsaved_;
  std::string loss_;
};

}  // namespace troupe::internal
