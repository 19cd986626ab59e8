#include "actors/tracker/job_tracker.hpp"

#include "actors/runtime/log.hpp"

namespace troupe::internal {

job_tracker::job_tracker(cluster_spec cluster, const std::shared_ptr<job_recorder>& records,
                         executor& storage, server_reach reach, bool has_monitors)
    : tracker(std::move(cluster), records, storage,
              {"cluster.start_timeout", "cluster.step_timeout"}),
      records_(records),
      reach_(reach),
      has_monitors_(has_monitors),
      tally_(own_cluster.servers) {}

void job_tracker::on(actor_address from, message::join request) {
  const bool returns = generation_is_live();
  tracker::on(from, std::move(request));
  if (returns) {
    log_info("{} is back; its actors return to it at a checkpoint", attendance.name({from.index}));
    change_cast();
  }
}

std::set<node_index> job_tracker::deal() {
  const std::vector<node_index> live = attendance.present();
  const placement actors = place_actors(own_cluster, live);
  for (node_index node = 0; node < own_cluster.nodes.size(); ++node) {
    if (!attendance.is_present(node)) {
      log_warning("going on without {}; its actors move to the others", attendance.name({node}));
      continue;
    }
    if (const std::string difference = attendance.difference_from_tracker(node);
        !difference.empty())
      log_warning("{}; the model's last bits may depend on where actors run", difference);
    message::place order{generation(), actors, {}, {}, starting_at};
    for (std::uint32_t rank = 0; rank < own_cluster.all_workers(); ++rank) {
      if (actors.workers[rank] == node)
        order.ranks.push_back(neighbours_of(rank, own_cluster.all_workers()));
    }
    for (const node_index other : peers_of(node, actors, reach_))
      order.peers.push_back({other, attendance.info(other).advertised});
    post(trainer_at{node}, std::move(order));
  }
  attendance.mark_under_way();
  tally_ = checkpoint_tally(own_cluster.servers);
  return {live.begin(), live.end()};
}

void job_tracker::on(actor_address from, message::stop request) {
  if (is_ending())
    return;
  if (request.whole_job)
    stop_requested_ = true;
  else
    attendance.mark_leaving(from.index);
  if (current_state == state::running && !request.whole_job && !cast_nodes.contains(from.index))
    post(trainer_at{from.index}, message::shut_down{ending::stopped});
  else
    change_cast();
}

void job_tracker::change_cast() {
  // Only a generation that is running has anything to save first.
  if (current_state == state::running) {
    post(the_barrier, message::wind_down{});
    return;
  }
  dismiss_leavers();
  if (current_state == state::starting)
    next_generation(true);
}

void job_tracker::dismiss_leavers() {
  if (stop_requested_ || attendance.is_leaving(tracker_node)) {
    conclude(ending::stopped);
    return;
  }
  for (const node_index node : attendance.present()) {
    if (attendance.is_leaving(node)) {
      post(trainer_at{node}, message::shut_down{ending::stopped});
      attendance.lose(node, context().awake());
    }
  }
  list_nodes();
}

void job_tracker::on(actor_address /*from*/, message::run_ended end) {
  if (current_state != state::running)
    return;
  if (end.finished) {
    conclude(ending::finished, {}, end.results);
    return;
  }
  hear_monitors([this, ended = generation()] {
    if (current_state != state::running || generation() != ended)
      return;
    dismiss_leavers();
    if (!is_ending())
      next_generation(true);
  });
}

void job_tracker::recover(node_index /*lost*/, const std::string& cause) {
  if (const auto count = failures_.add(committed_); count > own_cluster.max_restarts)
    throw failure("{}. That is failure {} without a new checkpoint, and cluster.max_restarts is {}",
                  cause, count, own_cluster.max_restarts);
  log_warning("{}; going back to the last checkpoint", cause);
  records_->note_loss(cause);
  dismiss_leavers();
  if (!is_ending())
    next_generation(false);
}

void job_tracker::on(actor_address /*from*/, message::progress news) {
  if (current_state != state::running)
    return;
  records_->report(news);
  context().offload(storage_thread, [this] { records_->save_reports(); }, {});
}

void job_tracker::on(actor_address /*from*/, message::measured news) {
  if (current_state != state::running)
    return;
  records_->note(news);
  context().offload(storage_thread, [this] { records_->save_reports(); }, {});
}

void job_tracker::on(actor_address from, message::shard_saved saved) {
  tally_.add(from.index, std::move(saved));
  commit_if_whole();
}

void job_tracker::on(actor_address /*from*/, message::cut_reached cut) {
  tally_.add(cut);
  commit_if_whole();
}

void job_tracker::commit_if_whole() {
  while (const auto whole = current_state == state::running ? tally_.take() : std::nullopt) {
    context().offload(
        storage_thread, [this, whole] { records_->commit(whole->cut, whole->shards); },
        [this, step = whole->cut.step] {
          log_debug("committed the checkpoint of step {}", step);
          committed_ = step;
          post(the_barrier, message::committed{step});
        });
  }
}

void job_tracker::take_last_look() {
  hear_monitors([this] { write_results(); });
}

void job_tracker::hear_monitors(std::function<void()> then) {
  if (!has_monitors_) {
    then();
    return;
  }
  after_hearing_ = std::move(then);
  post(monitor_at{tracker_node}, message::last_call{attendance.present()});
  // The job must not depend on telemetry's answer.
  context().after(std::min<duration>(std::chrono::seconds(1), own_cluster.step_timeout / 2),
                  [this, hearing = ++hearings_] {
                    if (hearing == hearings_)
                      end_hearing();
                  });
}

void job_tracker::end_hearing() {
  if (const auto then = std::exchange(after_hearing_, nullptr))
    then();
}

void job_tracker::send_farewell(node_index node, const message::shut_down& farewell) {
  if (node != tracker_node && farewell.how == ending::stopped && !stop_requested_ &&
      !attendance.is_leaving(node))
    post(trainer_at{node}, message::halt{.tracker_leaves = true});
  else
    post(trainer_at{node}, farewell);
}

}  // namespace troupe::internal
