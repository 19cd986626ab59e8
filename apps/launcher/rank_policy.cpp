#include "apps/launcher/rank_policy.hpp"

#include <algorithm>

#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/process_tree.hpp"
#include "learning/storage/checkpoint_store.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t tracker_child = 0;

/// Once the outcome is known, the ranks have this long to print their errors.
constexpr duration error_output_grace = std::chrono::seconds(2);

/// A rank's exit and the Tracker's report of it each wait this long for the other.
constexpr duration confirmation_grace = std::chrono::seconds(4);

std::size_t child_of(std::uint32_t rank) {
  return std::size_t{rank} + 1;
}

/// The 255 of `exit(-1)` stands for no signal.
bool means_signal(int status) {
  return status > stopped_by_signal && status < stopped_by_signal + NSIG;
}

std::string describe_end(const supervisor& children, std::size_t child, int status) {
  const std::string& name = children.name(child);
  if (!means_signal(status))
    return fmt::format("{} exited with status {}", name, status);
  return fmt::format("{} was killed by {}", name,
                     children.describe_signal(child, status - stopped_by_signal));
}

}  // namespace

rank_policy::rank_policy(supervisor& children, const event_pipe& from_tracker,
                         const event_pipe& to_tracker, rules limits)
    : children_(children),
      from_tracker_(from_tracker),
      to_tracker_(to_tracker),
      limits_(std::move(limits)),
      ranks_(children.size() - 1) {}

void rank_policy::stop(bool at_once) {
  const int signal = children_.stop_signal();
  if (!at_once)
    children_.signal_all(signal == SIGHUP ? SIGTERM : signal);
  outcome_ = {stopped_by_signal + signal};
  leaver_may_explain_ = false;
  deadline_ = children_.now() + (at_once ? duration{} : limits_.failure_timeout);
}

void rank_policy::ended(std::size_t child, const child_end& how) {
  if (child == tracker_child) {
    tracker_end_ = how;
  } else {
    ranks_[child - 1].status = how.status;
    ranks_[child - 1].ended_at = children_.now();
  }
}

std::optional<supervision_result> rank_policy::review() {
  // The Tracker posts before it tells any rank, so whatever made a rank exit is in the pipe by now.
  while (const auto event = from_tracker_.take())
    handle_event(*event);
  if (!outcome_ && tracker_is_healthy()) {
    kill_frozen_ranks();
    if (lost_)
      handle_lost_rank(*lost_);
    handle_exits();
  }
  const bool all_ended = count_of_exits() == ranks_.size();
  if (!outcome_)
    return all_ended && !any_has_failed() ? std::optional{supervision_result{}} : std::nullopt;
  if (some_rank_waits_ && count_of_exits() > 0)
    fail_world("troupe launch was stopped, so the other ranks will not join");
  return all_ended || children_.now() >= deadline_ ? std::optional{final_result()} : std::nullopt;
}

void rank_policy::handle_event(const tracker_event& event) {
  switch (event.what) {
    case tracker_event::kind::joined:
      if (phase_ == phase::starting)
        phase_ = phase::joining;
      some_rank_waits_ = phase_ == phase::joining;
      break;
    case tracker_event::kind::began:
      phase_ = phase::running;
      some_rank_waits_ = false;
      lost_.reset();
      if (!outcome_)
        leavers_.clear();
      for (rank_state& rank : ranks_)
        rank = {rank.status, rank.ended_at};
      break;
    case tracker_event::kind::lost:
      if (phase_ == phase::running) {
        phase_ = phase::joining;
        lost_ = event.number;
        ranks_.at(event.number).has_left = false;
        lost_at_ = children_.now();
      }
      break;
    case tracker_event::kind::left:
      if (phase_ == phase::running && !outcome_) {
        ranks_.at(event.number).has_left = true;
        leavers_.push_back(event.number);
      }
      break;
    case tracker_event::kind::finished:
      phase_ = phase::finished;
      break;
    case tracker_event::kind::failed:
      world_has_failed_ = true;
      leaver_may_explain_ = leaver_may_explain_ || !outcome_;
      conclude(static_cast<int>(event.number), event.cause);
      break;
  }
}

/// Otherwise the ranks' exits prove nothing, and wait.
bool rank_policy::tracker_is_healthy() {
  const auto end = std::exchange(tracker_end_, std::nullopt);
  if (phase_ == phase::finished)
    return true;
  if (const auto frozen = children_.frozen_for(tracker_child)) {
    // The ranks may have given up on it already, and it must not wake to blame one of them.
    if (*frozen > limits_.failure_timeout || any_has_failed()) {
      log_warning("the Tracker is frozen; killing it");
      children_.kill(tracker_child);
    }
    return false;
  }
  if (!end)
    return true;
  const std::string event = describe_end(children_, tracker_child, end->status);
  if (end->signal == 0) {
    conclude(end->status, event);
    deadline_ = children_.now();
  } else if (begin_recovery(event)) {
    some_rank_waits_ = false;
    children_.start(tracker_child);
  }
  return !outcome_;
}

/// A frozen rank does no harm until others wait for it to join.
void rank_policy::kill_frozen_ranks() {
  if (phase_ != phase::joining)
    return;
  const process_tree processes;
  for (std::uint32_t rank = 0; rank < ranks_.size(); ++rank) {
    rank_state& state = ranks_[rank];
    const bool frozen =
        !state.status &&
        std::ranges::any_of(processes.descendants(children_.process(child_of(rank))),
                            &process_tree::member::frozen);
    state.frozen_since =
        frozen ? std::optional{state.frozen_since.value_or(children_.now())} : std::nullopt;
    if (frozen && (lost_ == rank || passed(*state.frozen_since, limits_.failure_timeout))) {
      log_warning("rank {} is frozen; killing it", rank);
      children_.kill(child_of(rank));
    }
  }
}

void rank_policy::handle_lost_rank(std::uint32_t rank) {
  const rank_state& state = ranks_[rank];
  if (!state.status) {
    // It may have woken from a freeze and be joining again, for which it needs the others back.
    if (!state.may_exit && count_of_exits() > 0 && passed(lost_at_, confirmation_grace))
      begin_recovery(fmt::format("rank {} lost touch with the Tracker", rank));
  } else if (*state.status == 0) {
    if (some_rank_waits_ || any_has_failed())
      conclude(1, fmt::format("rank {} exited with status 0 while the others still needed it; "
                              "every rank must make the same calls, and then shut down",
                              rank));
  } else if (state.may_exit && means_signal(*state.status)) {
    restart(rank);
  } else {
    handle_first_exit(rank);
  }
}

void rank_policy::handle_exits() {
  for (std::uint32_t rank = 0; rank < ranks_.size() && !outcome_ && !lost_; ++rank) {
    const rank_state& state = ranks_[rank];
    if (state.status.value_or(0) == 0 || state.may_exit)
      continue;
    const bool awaits_tracker =
        phase_ == phase::running && (!state.has_left || means_signal(*state.status));
    if (!awaits_tracker || passed(state.ended_at, confirmation_grace))
      handle_first_exit(rank);
  }
  for (std::uint32_t rank = 0; rank < ranks_.size() && !outcome_; ++rank) {
    if (ranks_[rank].status && ranks_[rank].may_exit)
      restart(rank);
    else if (ranks_[rank].status == 0 && some_rank_waits_ && !lost_)
      conclude(1, fmt::format("rank {} exited with status 0 without joining the others, which "
                              "wait for it; every rank must make a communicator",
                              rank));
  }
}

void rank_policy::handle_first_exit(std::uint32_t rank) {
  const int status = *ranks_[rank].status;
  const std::string event = describe_end(children_, child_of(rank), status);
  if (!means_signal(status))
    conclude(status, event);
  else if (phase_ == phase::finished || ranks_[rank].has_left)
    conclude(1, event + " after it had shut down, which is too late for a restart");
  else if (begin_recovery(event))
    restart(rank);
}

bool rank_policy::begin_recovery(const std::string& event) {
  if (!limits_.max_restarts) {
    conclude(1, event);
  } else if (const auto count = failures_.add(newest_checkpoint_step(limits_.out));
             count > *limits_.max_restarts) {
    conclude(1,
             fmt::format(
                 "{}, and --max-restarts ({}) allows no further restart without a new checkpoint",
                 event, *limits_.max_restarts));
  } else {
    log_warning("{}; restart {} of at most {}", event, count, *limits_.max_restarts);
    // Ranks that have never joined do not notice the loss.
    if (phase_ != phase::starting) {
      phase_ = phase::joining;
      for (rank_state& rank : ranks_)
        rank.may_exit = true;
    }
  }
  return !outcome_;
}

void rank_policy::restart(std::uint32_t rank) {
  if (lost_ == rank)
    lost_.reset();
  ranks_[rank] = {};
  std::erase(leavers_, rank);
  children_.start(child_of(rank));
}

void rank_policy::conclude(int status, const std::string& cause) {
  if (outcome_)
    return;
  outcome_ = {status, cause};
  deadline_ = children_.now() + error_output_grace;
  fail_world(cause);
}

void rank_policy::fail_world(const std::string& cause) {
  if (!std::exchange(world_has_failed_, true))
    to_tracker_.post({tracker_event::kind::failed, 1, cause});
}

supervision_result rank_policy::final_result() const {
  for (const std::uint32_t rank : leavers_) {
    const int status = ranks_[rank].status.value_or(0);
    if (leaver_may_explain_ && status != 0 && !means_signal(status))
      return {status, describe_end(children_, child_of(rank), status)};
  }
  return *outcome_;
}

bool rank_policy::any_has_failed() const {
  return std::ranges::any_of(ranks_, [](const rank_state& rank) { return rank.status > 0; });
}

std::size_t rank_policy::count_of_exits() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      ranks_, [](const rank_state& rank) { return rank.status.has_value(); }));
}

}  // namespace troupe::internal
