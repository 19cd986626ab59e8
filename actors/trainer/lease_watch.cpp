#include "actors/trainer/lease_watch.hpp"

#include <algorithm>
#include <utility>

#include "config/cluster.hpp"

namespace troupe::internal {
namespace {

duration timeout_in(const tracker_lease& lease) {
  constexpr std::uint64_t a_year = 365ULL * 24 * 3600 * 1000;
  return std::chrono::milliseconds(std::min(lease.timeout_milliseconds, a_year));
}

/// Members go before strangers. A Tracker that still talks is most likely only slowed by the store.
int timeouts_to_wait(standing how) {
  return how == standing::member ? 1 : how == standing::stranger ? 2 : 3;
}

}  // namespace

duration lease_interval(duration failure_timeout) {
  return std::clamp<duration>(failure_timeout / 8, std::chrono::milliseconds(10),
                              std::chrono::seconds(1));
}

void lease_watch::note(seen_record reading, duration now) {
  const tracker_lease& lease = reading.content.lease;
  if (!std::exchange(has_read_, true)) {
    if (!lease.ending.empty())
      self_.dead_term = std::max(self_.dead_term, lease.term);
  } else if (reading.version != seen_.version) {
    const tracker_lease& earlier = seen_.content.lease;
    is_renewed_ = lease.term == earlier.term && lease.incarnation == earlier.incarnation;
    renewals_ += is_renewed_ ? 1 : 0;
    is_first_term_ = is_first_term_ && is_renewed_;
    unchanged_for_ = {};
  } else if (last_read_) {
    // A slow store delays the holder too, so it takes several readings, however long each is.
    unchanged_for_ += std::min(now - *last_read_, 2 * lease_interval(timeout_in(self_.own)));
  }
  last_read_ = now;
  seen_ = std::move(reading);
}

void lease_watch::note_failure() {
  last_read_.reset();
  unchanged_for_ = {};
}

bool lease_watch::is_vacant() const {
  return seen_.content.lease.term <= self_.dead_term;
}

bool lease_watch::has_lapsed(int timeouts) const {
  // However long a holder's timeout is, it renews as often as under the default one.
  const duration holders =
      std::min(timeout_in(seen_.content.lease), cluster_defaults::failure_timeout);
  return self_.may_track && unchanged_for_ / timeouts >= std::max(timeout_in(self_.own), holders);
}

lease_verdict lease_watch::judge(standing how) const {
  const tracker_lease& lease = seen_.content.lease;
  if (is_vacant())
    return self_.may_begin && how != standing::linked ? lease_verdict::take : lease_verdict::vacant;
  if (!lease.ending.empty())
    return lease_verdict::ended;
  if (lease.is_released) {
    const bool at_once = self_.may_track && (how != standing::stranger || self_.may_begin);
    return at_once || has_lapsed(1) ? lease_verdict::take : lease_verdict::wait;
  }
  if (lease.holder == self_.own.holder)
    return judge_own_name(how);
  return has_lapsed(timeouts_to_wait(how)) ? lease_verdict::take : lease_verdict::follow;
}

lease_verdict lease_watch::judge_own_name(standing how) const {
  const tracker_lease& lease = seen_.content.lease;
  // The reply to its own taking was lost, or a Tracker that woke late has fenced its generation.
  if (lease.incarnation == self_.own.incarnation)
    return lease_verdict::take;
  if (is_renewed_)
    return lease_verdict::replaced;
  // It was restarted: the process before it can no longer be listening where it now does.
  const bool has_its_port =
      how == standing::stranger && is_first_term_ && lease.address == self_.own.address;
  return (self_.may_track && has_its_port) || has_lapsed(1) ? lease_verdict::take
                                                            : lease_verdict::wait;
}

}  // namespace troupe::internal
