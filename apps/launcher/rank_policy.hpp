#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "apps/launcher/event_pipe.hpp"
#include "apps/launcher/supervisor.hpp"
#include "config/failure_count.hpp"

namespace troupe::internal {

/// The restarts of a world. Child 0 is its Tracker, and child r + 1 the supervisor of rank r.
///
/// When a rank goes, the others get an error and may exit too, in any order and with any status. So
/// only the *first* to go counts, and the Tracker says which that was. If a signal ended it, a
/// *recovery* begins, in which each other process may exit once and be restarted for free. If it
/// chose its status, that is the *outcome*, and nothing is restarted.
class rank_policy final : public restart_policy {
 public:
  struct rules {
    /// None for a command that has no `--max-restarts`, and never restarts.
    std::optional<std::uint32_t> max_restarts;
    duration failure_timeout{};
    /// A new checkpoint there renews `max_restarts`.
    std::filesystem::path out;
  };

  rank_policy(supervisor& children, const event_pipe& from_tracker, const event_pipe& to_tracker,
              rules limits);

  void stop(bool at_once) override;
  void ended(std::size_t child, const child_end& how) override;
  std::optional<supervision_result> review() override;

 private:
  enum class phase { starting, joining, running, finished };

  struct rank_state {
    /// Set from its exit until its restart.
    std::optional<int> status;
    duration ended_at{};
    /// It was there when the recovery began, so its exit counts as no new failure.
    bool may_exit = false;
    bool has_left = false;
    std::optional<duration> frozen_since;
  };

  void handle_event(const tracker_event& event);
  bool tracker_is_healthy();
  void kill_frozen_ranks();
  void handle_lost_rank(std::uint32_t rank);
  void handle_exits();
  void handle_first_exit(std::uint32_t rank);
  bool begin_recovery(const std::string& event);
  void restart(std::uint32_t rank);
  void conclude(int status, const std::string& cause);
  void fail_world(const std::string& cause);
  supervision_result final_result() const;

  bool any_has_failed() const;
  std::size_t count_of_exits() const;
  bool passed(duration since, duration length) const { return children_.now() - since > length; }

  supervisor& children_;
  const event_pipe& from_tracker_;
  const event_pipe& to_tracker_;
  rules limits_;

  std::vector<rank_state> ranks_;
  std::optional<child_end> tracker_end_;
  /// It is `starting` until a rank joins, which those of some programs never do.
  phase phase_ = phase::starting;
  bool some_rank_waits_ = false;
  /// The first rank that the generation lost, until it is restarted or joins again.
  std::optional<std::uint32_t> lost_;
  duration lost_at_{};
  failure_count failures_;

  std::optional<supervision_result> outcome_;
  duration deadline_{};
  bool world_has_failed_ = false;
  /// The ranks that shut down before the outcome was known, in order.
  std::vector<std::uint32_t> leavers_;
  /// The outcome is the Tracker's, which cannot know the status of a rank that left too early.
  bool leaver_may_explain_ = false;
};

}  // namespace troupe::internal
