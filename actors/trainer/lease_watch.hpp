#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/section.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {

/// A process that watches a run's lease.
struct candidate {
  /// What it would write there, without a term.
  tracker_lease own;
  /// Whether it takes a lease that no job holds, and so begins or resumes the run.
  bool may_begin = false;
  bool may_track = true;
  /// Terms up to this one are known to be over.
  std::uint64_t dead_term = 0;
};

/// How a process stands with the job.
enum class standing {
  stranger,  ///< No Tracker has admitted it yet, so its job may differ from the run's.
  member,
  linked,  ///< With a Tracker, now.
};

enum class lease_verdict {
  vacant,    ///< No job is running, and this process may not begin one.
  wait,      ///< There is no Tracker to dial yet.
  follow,    ///< The holder is the Tracker.
  take,      ///< This process should try to take the lease.
  ended,     ///< The job has ended since this process first looked.
  replaced,  ///< Another process of this name holds it, and is alive.
};

/// How often a lease is renewed, and read by those who have a Tracker.
duration lease_interval(duration failure_timeout);

/// Decides from successive readings of a lease who the Tracker is, and when to take over. It goes
/// by how long one version has stood on its own clock, and compares that with no other. A wrong
/// verdict costs only time, since the store lets one taker win, and fences the rest.
class lease_watch {
 public:
  explicit lease_watch(candidate self) : self_(std::move(self)) {}

  void note(seen_record reading, duration now);

  /// The store did not answer, so the holder may have been unable to renew.
  void note_failure();

  /// Of the last reading.
  lease_verdict judge(standing how) const;
  const seen_record& seen() const { return seen_; }
  bool is_vacant() const;

  /// How often any holder was seen to renew. The address of one that does not may be anybody's.
  std::uint64_t renewals() const { return renewals_; }

 private:
  lease_verdict judge_own_name(standing how) const;
  bool has_lapsed(int timeouts) const;

  candidate self_;
  seen_record seen_;
  bool has_read_ = false;
  bool is_first_term_ = true;
  bool is_renewed_ = false;
  std::uint64_t renewals_ = 0;
  std::optional<duration> last_read_;
  duration unchanged_for_{};
};

}  // namespace troupe::internal
