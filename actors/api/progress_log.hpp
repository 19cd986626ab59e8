#pragma once

#include <filesystem>
#include <optional>

#include "actors/telemetry/board.hpp"
#include "learning/prepared_job.hpp"
#include "messages/rounds.hpp"

namespace troupe::internal {

/// Turns the Barrier's reports into `metrics.jsonl`, the progress line and the board's curves.
class progress_log {
 public:
  /// `board` may be null.
  progress_log(const prepared_job& job, telemetry_board* board) : job_(job), board_(board) {}

  /// Goes back to a checkpoint. Starts `file` with the lines of `earlier` up to there, since the
  /// later steps will be done again, and keeps it open wherever it is moved.
  void restart(const cut& start, const std::filesystem::path& earlier,
               const std::filesystem::path& file);

  /// Puts the lines of `earlier` up to that step on the board, and returns them.
  std::string replay(const std::filesystem::path& earlier, std::uint64_t last_step) const;

  void report(const message::progress& news);
  void note(const message::measured& news);

 private:
  const prepared_job& job_;
  telemetry_board* board_;
  std::optional<file_writer> file_;
  cut start_;
  std::optional<duration> last_shown_;
};

}  // namespace troupe::internal
