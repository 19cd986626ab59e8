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
      checkpoints_(own_cluster.servers) {}

void job_tracker::on(actor_address from, message::join request) {
  const bool returns = generation_is_live();
  tracker::on(from, std::move(request));
  if (returns) {
    log_info("{} is back; its actors return to it at a checkpoint", members.name({from.index}));
    change_members();
  }
}

std::set<node_index> job_tracker::place_generation() {
  const std::vector<node_index> live = members.joined();
  placed_ = place_actors(own_cluster, live);
  for (node_index node = 0; node < own_cluster.nodes.size(); ++node) {
    if (!members.has_joined(node)) {
      log_warning("going on without {}; its actors move to the others", members.name({node}));
      continue;
    }
    if (const std::string difference = members.difference_from_tracker(node); !difference.empty())
      log_warning("{}; the model's last bits may depend on where actors run", difference);
    message::place order{generation(), placed_, {}, {}, starting_at};
    for (std::uint32_t rank = 0; rank < own_cluster.all_workers(); ++rank) {
      if (placed_.workers[rank] == node)
        order.ranks.push_back(neighbours_of(rank, own_cluster.all_workers()));
    }
    for (const node_index other : peers_of(node, placed_, reach_))
      order.peers.push_back({other, members.info(other).advertised});
    post(trainer_at{node}, std::move(order));
  }
  members.mark_under_way();
  checkpoints_ = checkpoint_collector(own_cluster.servers);
  return {live.begin(), live.end()};
}

void job_tracker::on(actor_address from, message::stop request) {
  if (is_ending())
    return;
  if (request.whole_job)
    stop_requested_ = true;
  else
    members.mark_leaving(from.index);
  if (current_state == state::running && !request.whole_job && !active_nodes.contains(from.index))
    post(trainer_at{from.index}, message::shut_down{ending::stopped});
  else
    change_members();
}

void job_tracker::change_members() {
  // Only a generation that is running has anything to save first.
  if (current_state == state::running) {
    post(the_barrier, message::wind_down{});
    return;
  }
  release_leaving_nodes();
  if (current_state == state::starting)
    next_generation(true);
}

void job_tracker::release_leaving_nodes() {
  if (stop_requested_ || members.is_leaving(tracker_node)) {
    conclude(ending::stopped);
    return;
  }
  for (const node_index node : members.joined()) {
    if (members.is_leaving(node)) {
      post(trainer_at{node}, message::shut_down{ending::stopped});
      members.lose(node, context().awake());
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
  collect_telemetry([this, ended = generation()] {
    if (current_state != state::running || generation() != ended)
      return;
    release_leaving_nodes();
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
  release_leaving_nodes();
  if (!is_ending())
    next_generation(false);
}

void job_tracker::on(actor_address /*from*/, message::progress progress) {
  if (current_state != state::running)
    return;
  records_->report(progress);
  context().offload(storage_thread, [this] { records_->save_reports(); }, {});
}

void job_tracker::on(actor_address /*from*/, message::measured result) {
  if (current_state != state::running)
    return;
  records_->note(result);
  context().offload(storage_thread, [this] { records_->save_reports(); }, {});
}

void job_tracker::on(actor_address from, message::shard_saved saved) {
  checkpoints_.add(from.index, std::move(saved));
  commit_if_whole();
}

void job_tracker::on(actor_address /*from*/, message::checkpoint_reached reached) {
  checkpoints_.add(reached);
  commit_if_whole();
}

void job_tracker::commit_if_whole() {
  while (const auto whole = current_state == state::running ? checkpoints_.take() : std::nullopt) {
    context().offload(
        storage_thread, [this, whole] { records_->commit(whole->reached, whole->shards); },
        [this, step = whole->reached.step] {
          log_debug("committed the checkpoint of step {}", step);
          committed_ = step;
          post(the_barrier, message::committed{step});
        });
  }
}

void job_tracker::before_results() {
  collect_telemetry([this] { write_results(); });
}

void job_tracker::collect_telemetry(std::function<void()> then) {
  if (!has_monitors_) {
    then();
    return;
  }
  after_collection_ = std::move(then);
  post(monitor_at{tracker_node}, message::collect_telemetry{members.joined()});
  // The job must not depend on telemetry's answer.
  context().after(std::min<duration>(std::chrono::seconds(1), own_cluster.step_timeout / 2),
                  [this, collection = ++collections_] {
                    if (collection == collections_)
                      end_collection();
                  });
}

void job_tracker::end_collection() {
  if (const auto then = std::exchange(after_collection_, nullptr))
    then();
}

void job_tracker::send_shut_down(node_index node, const message::shut_down& order) {
  if (node != tracker_node && order.how == ending::stopped && !stop_requested_ &&
      !members.is_leaving(node))
    post(trainer_at{node}, message::halt{.tracker_leaves = true});
  else
    post(trainer_at{node}, order);
}

}  // namespace troupe::internal
