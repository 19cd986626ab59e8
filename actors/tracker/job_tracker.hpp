#pragma once

#include "actors/tracker/checkpoint_tally.hpp"
#include "actors/tracker/placing.hpp"
#include "actors/tracker/tracker.hpp"
#include "config/failure_count.hpp"

namespace troupe::internal {

/// A training job's Tracker. It deals the actors to whichever nodes are there, commits
/// checkpoints, and lets nodes leave and return at one.
class job_tracker final : public tracker {
 public:
  /// `has_monitors` says whether the nodes have Monitors, to be heard before the end.
  job_tracker(cluster_spec cluster, const std::shared_ptr<job_recorder>& records, executor& storage,
              server_reach reach, bool has_monitors = false);

  using tracker::on;
  void on(actor_address from, message::join request) override;
  void on(actor_address from, message::stop request) override;
  void on(actor_address from, message::progress news) override;
  void on(actor_address from, message::measured news) override;
  void on(actor_address from, message::shard_saved saved) override;
  void on(actor_address from, message::cut_reached cut) override;
  void on(actor_address from, message::run_ended end) override;
  void on(actor_address /*from*/, message::all_heard /*answer*/) override { end_hearing(); }

 private:
  std::set<node_index> deal() override;
  void recover(node_index lost, const std::string& cause) override;
  void send_farewell(node_index node, const message::shut_down& farewell) override;
  void take_last_look() override;

  void change_cast();
  void dismiss_leavers();
  void commit_if_whole();
  /// Has the Monitors take the actors' last figures, and goes on with `then`.
  void hear_monitors(std::function<void()> then);
  void end_hearing();

  const std::shared_ptr<job_recorder> records_;
  const server_reach reach_;
  const bool has_monitors_;
  std::function<void()> after_hearing_;
  std::uint64_t hearings_ = 0;
  checkpoint_tally tally_;
  /// The step of the newest checkpoint that this Tracker has committed.
  std::optional<std::uint64_t> committed_;
  failure_count failures_;
  bool stop_requested_ = false;
};

}  // namespace troupe::internal
