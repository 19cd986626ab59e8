#include "actors/trainer/trainer.hpp"

#include <algorithm>

#include "actors/runtime/log.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

constexpr duration shortest_redial = std::chrono::milliseconds(10);
constexpr duration longest_redial = std::chrono::milliseconds(250);

}  // namespace

trainer::trainer(trainer_settings settings, node& home, executor& storage)
    : logic_of(0), settings_(std::move(settings)), home_(home), storage_(storage) {}

void trainer::start() {
  begin_waiting(log_throttle::first_delay);
  if (home_.index() == tracker_node)
    join();
  else
    home_.links().dial(tracker_node, settings_.tracker);
}

void trainer::join() {
  joined_ = true;
  tracker_leaves_ = false;
  post(the_tracker, message::join{settings_.info, generation()});
}

void trainer::on(actor_address /*from*/, message::link_opened event) {
  if (event.node == tracker_node)
    join();
  else if (event.generation == generation() && unlinked_.erase(event.node) > 0)
    report_if_done();
}

void trainer::on(actor_address /*from*/, message::link_closed event) {
  if (event.node == tracker_node) {
    lose_tracker(event);
    return;
  }
  const auto needed = std::find_if(peers_.begin(), peers_.end(),
                                   [&](const peer& other) { return other.node == event.node; });
  if (needed == peers_.end() || event.generation != generation())
    return;
  if (!unlinked_.contains(event.node))
    post(the_tracker, message::peer_lost{event.node, event.cause});
  else
    redial_peer(*needed, event);
}

void trainer::redial_peer(const peer& other, const message::link_closed& event) {
  dial_failure_ = fmt::format("cannot reach it at {}: {}", to_string(other.where), event.cause);
  // A partition gets as long to heal as a lost node gets to return.
  if (event.refused || context().awake() - awaited_since_ > home_.cluster().rejoin_timeout) {
    post(the_tracker, message::peer_lost{other.node, dial_failure_});
    return;
  }
  if (waiting_log_.is_due(context().awake()))
    log_info("node {} is waiting for node {}: {}", name_of(home_.index()), name_of(other.node),
             dial_failure_);
  context().after(longest_redial, [this, other, then = generation()] {
    if (generation() == then && unlinked_.contains(other.node))
      home_.links().dial(other.node, other.where);
  });
}

void trainer::begin_waiting(duration first_log_after) {
  awaited_since_ = context().awake();
  waiting_log_.restart(awaited_since_, first_log_after);
}

std::string trainer::tracker_name() const {
  return fmt::format("the Tracker's node {} at {}", name_of(tracker_node),
                     to_string(settings_.tracker));
}

void trainer::lose_tracker(const message::link_closed& event) {
  if (ended_)
    return;
  if (event.refused)
    throw bad_input("cannot join {}: {}", tracker_name(), event.cause);
  dial_failure_ = event.cause;
  if (std::exchange(joined_, false)) {
    end_generation();
    if (stopping_) {
      end({ending::stopped});
      return;
    }
    count_lost_tracker(event.cause);
    begin_waiting(log_throttle::interval);
    redial_delay_ = {};
  }
  redial_delay_ = std::clamp(2 * redial_delay_, shortest_redial, longest_redial);
  context().after(redial_delay_, [this] { redial_tracker(); });
}

void trainer::count_lost_tracker(const std::string& cause) {
  const auto newest = std::make_shared<std::optional<std::uint64_t>>();
  context().offload(
      storage_, [this, newest] { *newest = settings_.newest_checkpoint(); },
      [this, newest, cause, planned = tracker_leaves_] {
        const std::uint32_t count = planned ? 0 : trackers_lost_.add(*newest);
        if (count > home_.cluster().max_restarts)
          throw failure(
              "lost {}: {}. That is loss {} without a new checkpoint, and cluster.max_restarts is "
              "{}",
              tracker_name(), cause, count, home_.cluster().max_restarts);
        log_warning("node {} lost {}: {}; waiting for it", name_of(home_.index()), tracker_name(),
                    cause);
      });
}

void trainer::redial_tracker() {
  // The job may have finished while this node was away, and then no Tracker will ever answer.
  const auto finished = std::make_shared<bool>();
  context().offload(
      storage_, [this, finished] { *finished = settings_.job_is_finished(); },
      [this, finished] {
        if (*finished)
          end({ending::finished});
        else if (!ended_)
          home_.links().dial(tracker_node, settings_.tracker);
      });
}

void trainer::tick() {
  if (joined_ || ended_)
    return;
  const duration limit = home_.cluster().start_timeout;
  if (context().awake() - awaited_since_ > limit)
    throw failure("{} did not answer within cluster.start_timeout ({}): {}", tracker_name(),
                  format_duration(limit), dial_failure_);
  if (waiting_log_.is_due(context().awake()))
    log_info("waiting for {}: {}", tracker_name(), dial_failure_);
}

void trainer::on(actor_address /*from*/, message::place order) {
  end_generation();
  enter_generation(order.generation);
  spawned_.clear();
  const generation_setup setup{
      order.generation,       home_.index(), std::move(order.actors),
      std::move(order.ranks), order.start,   std::make_shared<buffer_pool>(settings_.shared_bytes)};
  home_.route_by(setup.actors);
  home_.links().begin_generation(order.generation, setup.pool);
  for (new_actor& made : settings_.make_actors(setup)) {
    spawned_.push_back(made.address);
    home_.spawn(made.address, std::move(made.logic));
  }
  // The Tracker's node is linked with every member already.
  if (home_.index() != tracker_node)
    peers_ = std::move(order.peers);
  for (const peer& other : peers_)
    unlinked_.insert(other.node);
  post(the_tracker, message::phase_done{start_phase::place});
}

void trainer::on(actor_address /*from*/, message::begin_phase order) {
  phase_ = order.phase;
  if (order.phase == start_phase::link)
    link_peers();
  else if (order.phase == start_phase::load)
    load_actors();
  else
    run_actors();
  report_if_done();
}

void trainer::link_peers() {
  begin_waiting(log_throttle::first_delay);
  for (const peer& other : peers_) {
    if (other.node < home_.index())
      home_.links().dial(other.node, other.where);
  }
}

void trainer::load_actors() {
  for (const actor_address actor : spawned_) {
    if (actor.kind == role::worker)
      post(worker_at{actor.index}, message::load{});
    else if (actor.kind == role::server)
      post(server_at{actor.index}, message::load{});
    else
      continue;
    unloaded_.insert(actor);
  }
}

void trainer::run_actors() {
  for (const actor_address actor : spawned_) {
    if (actor.kind == role::worker)
      post(worker_at{actor.index}, message::run{});
    else if (actor.kind == role::barrier)
      post(the_barrier, message::run{});
  }
}

void trainer::on(actor_address from, message::loaded /*answer*/) {
  if (unloaded_.erase(from) > 0)
    report_if_done();
}

void trainer::report_if_done() {
  if ((phase_ == start_phase::link && unlinked_.empty()) ||
      (phase_ == start_phase::load && unloaded_.empty()))
    post(the_tracker, message::phase_done{*phase_});
}

void trainer::on(actor_address /*from*/, message::halt order) {
  end_generation();
  // Hanging up tells a Tracker that is leaving that we have heard.
  tracker_leaves_ = order.tracker_leaves;
  if (tracker_leaves_)
    home_.links().hang_up(tracker_node, "it was stopped");
}

void trainer::end_generation() {
  home_.stop_generation();
  peers_.clear();
  phase_.reset();
  unlinked_.clear();
  unloaded_.clear();
}

void trainer::on(actor_address /*from*/, message::stop request) {
  stopping_ = true;
  if (joined_)
    post(the_tracker, request);
  else
    end({ending::stopped});
}

void trainer::on(actor_address /*from*/, message::fault fault) {
  post(the_tracker, std::move(fault));
}

void trainer::on(actor_address /*from*/, message::shut_down order) {
  end(order, true);
}

bool trainer::recover_from(const error& cause) {
  end({ending_for(cause), cause.what()});
  return false;
}

void trainer::end(const message::shut_down& how, bool from_tracker) {
  end_generation();
  if (!std::exchange(ended_, true))
    settings_.on_end(how, from_tracker);
}

std::optional<awaited> trainer::waiting_for() const {
  awaited wait{
      fmt::format("generation {}", generation()), "word", {unloaded_.begin(), unloaded_.end()}};
  for (const node_index other : unlinked_)
    wait.whom.push_back(trainer_at{other});
  if (!joined_)
    wait.whom.push_back(the_tracker);
  return wait.whom.empty() || ended_ ? std::nullopt : std::optional{wait};
}

}  // namespace troupe::internal
