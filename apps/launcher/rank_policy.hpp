#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "apps/launcher/news_pipe.hpp"
#include "apps/launcher/supervisor.hpp"
#include "config/failure_count.hpp"

namespace troupe::internal {

/// The restarts of a world. Child 0 is its Tracker, and child r + 1 the keeper of rank r.
///
/// When a rank goes, the others get an error and may exit too, in any order and with any status. So
/// only the *first* to go is judged, and the Tracker says which that was. If a signal ended it, a
/// *recovery* begins, in which each other process may exit once and be restarted for free. If it
/// chose its status, that is the *verdict*, and nothing is restarted.
class rank_policy final : public restart_policy {
 public:
  struct rules {
    /// None for a command that has no `--max-restarts`, and never restarts.
    std::optional<std::uint32_t> max_restarts;
    duration failure_timeout{};
    /// A new checkpoint there renews `max_restarts`.
    std::filesystem::path out;
  };

  rank_policy(supervisor& children, const news_pipe& from_tracker, const news_pipe& to_tracker,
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
    /// It was there when the recovery began, so its exit is no news.
    bool excused = false;
    bool has_left = false;
    std::optional<duration> frozen_since;
  };

  void hear(const world_news& news);
  bool tracker_is_sound();
  void kill_frozen_ranks();
  void judge_lost_rank(std::uint32_t rank);
  void judge_exits();
  void judge_first(std::uint32_t rank);
  bool begin_recovery(const std::string& event);
  void restart(std::uint32_t rank);
  void conclude(int status, const std::string& cause);
  void fail_world(const std::string& cause);
  supervision_result final_result() const;

  bool any_has_failed() const;
  std::size_t count_of_exits() const;
  bool passed(duration since, duration length) const { return children_.now() - since > length; }

  supervisor& children_;
  const news_pipe& from_tracker_;
  const news_pipe& to_tracker_;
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

  std::optional<supervision_result> verdict_;
  duration deadline_{};
  bool world_has_failed_ = false;
  /// The ranks that shut down before the verdict, in order.
  std::vector<std::uint32_t> leavers_;
  /// The verdict is the Tracker's, which cannot know the status of a rank that left too early.
  bool leaver_may_explain_ = false;
};

}  // namespace troupe::internal
