#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "apps/watch/job_status.hpp"

namespace troupe::internal {

/// Gets one job's status, once or again and again.
class job_watcher {
 public:
  /// `target` is a run's folder, or a node's URL. A node keeps its last status for one that
  /// `follows`, which must then poll every second.
  explicit job_watcher(const std::string& target, bool follows = false);

  /// Takes about a second at most. Throws `bad_input` if the target is no job.
  job_status poll();

  /// Whether polling again could show nothing new.
  bool is_done(const job_status& newest) const;

 private:
  job_status poll_url();
  job_status follow_after_loss(const std::string& reason);
  void remember(const job_status& seen);

  std::string url_;
  std::string query_;
  /// With a URL, it is known only if the job runs on this machine.
  std::filesystem::path folder_;
  /// A restarted node may serve at another port, which its folder or the other nodes can tell.
  std::optional<job_status> last_answer_;
  std::chrono::steady_clock::time_point last_alive_;
};

}  // namespace troupe::internal
