#include "actors/tracker/tracker.hpp"

#include <array>

#include "actors/runtime/log.hpp"
#include "config/units.hpp"
#include "learning/storage/checkpoint_store.hpp"

namespace troupe::internal {
namespace {

/// A node that has not gone by then finds the job's summary by itself.
constexpr duration closing_time = std::chrono::seconds(2);

constexpr std::array phase_names = {"start its actors", "link with its peers", "load the model",
                                    "run"};

}  // namespace

tracker::tracker(cluster_spec cluster, std::shared_ptr<recorder> records, executor& storage,
                 timeout_names names)
    : logic_of(0),
      own_cluster(std::move(cluster)),
      storage_thread(storage),
      attendance(own_cluster),
      recorder_(std::move(records)),
      names_(names) {}

void tracker::start() {
  next_generation(false);
}

void tracker::enter(state next) {
  current_state = next;
  entered_ = context().awake();
  reminder_.restart(entered_);
}

void tracker::next_generation(bool planned) {
  enter(state::claiming);
  cast_nodes.clear();
  for (const node_index node : attendance.present())
    post(trainer_at{node}, message::halt{});
  const auto claimed = std::make_shared<generation_start>();
  context().offload(
      storage_thread, [this, claimed, planned] { *claimed = recorder_->begin_generation(planned); },
      [this, claimed] {
        if (is_ending())
          return;
        enter_generation(claimed->generation);
        starting_at = claimed->start;
        if (claimed->is_recovery)
          attendance.mark_under_way();
        enter(state::admitting);
        list_nodes();
        start_if_ready();
      });
}

void tracker::list_nodes() {
  if (current_state != state::claiming && !is_ending())
    context().offload(storage_thread,
                      [this, nodes = attendance.listing()] { recorder_->list_nodes(nodes); }, {});
}

void tracker::on(actor_address from, message::join request) {
  attendance.join(from.index, std::move(request));
  log_debug("{} has joined", name_of({from.index}));
  if ((current_state == state::closing || current_state == state::closed) &&
      from.index != tracker_node)
    say_farewell(from.index);
  list_nodes();
  start_if_ready();
}

void tracker::start_if_ready() {
  if (current_state == state::admitting && attendance.awaited(context().awake()).empty())
    place();
}

void tracker::place() {
  cast_nodes = unready_ = deal();
  phase_ = start_phase::place;
  enter(state::starting);
}

void tracker::on(actor_address from, message::phase_done done) {
  if (current_state != state::starting || done.phase != phase_)
    return;
  unready_.erase(from.index);
  if (!unready_.empty())
    return;
  phase_ = static_cast<start_phase>(static_cast<int>(phase_) + 1);
  unready_ = cast_nodes;
  log_debug("generation {}: all nodes are ready to {}", generation(),
            phase_names.at(static_cast<std::size_t>(phase_)));
  enter(phase_ == start_phase::run ? state::running : state::starting);
  for (const node_index node : cast_nodes)
    post(trainer_at{node}, message::begin_phase{phase_});
  if (current_state == state::running)
    context().offload(storage_thread,
                      [this, present = attendance.present()] { recorder_->note_running(present); },
                      {});
}

void tracker::on(actor_address /*from*/, message::link_closed event) {
  if (!attendance.is_present(event.node))
    return;
  attendance.lose(event.node, context().awake());
  if (current_state == state::closing) {
    unready_.erase(event.node);
    if (unready_.empty())
      finish_closing();
  } else if (generation_is_live() && cast_nodes.contains(event.node)) {
    recover(event.node, fmt::format("lost {}: {}", name_of({event.node}), event.cause));
  } else {
    list_nodes();
  }
}

void tracker::on(actor_address from, message::peer_lost event) {
  // If that node is gone altogether, our own link will soon say so, and it counts as one failure.
  const duration grace =
      std::min<duration>(own_cluster.failure_timeout / 2, std::chrono::seconds(2));
  context().after(grace, [this, from, event, then = generation()] {
    if (generation_is_live() && generation() == then && cast_nodes.contains(event.node) &&
        cast_nodes.contains(from.index))
      recover(event.node, fmt::format("{} lost {}: {}", name_of({from.index}),
                                      name_of({event.node}), event.cause));
  });
}

void tracker::on(actor_address /*from*/, message::fault fault) {
  // What goes wrong in a generation that is over may be the doing of its fence.
  if (generation_is_live())
    throw error(fault.kind, fault.cause);
}

bool tracker::recover_from(const error& cause) {
  const ending how = ending_for(cause);
  if (!is_ending())
    conclude(how, cause.what());
  else if (current_state == state::concluding && farewell_.cause.empty())
    farewell_ = {how, cause.what()};
  return true;
}

void tracker::conclude(ending how, const std::string& cause, const evaluations& results) {
  enter(state::concluding);
  farewell_ = {how, cause};
  conclusion_ = [this, how, cause, results] { recorder_->conclude(how, cause, results); };
  take_last_look();
}

void tracker::write_results() {
  if (!conclusion_)
    return;
  // Busy actors would only slow the last writes down.
  for (const node_index node : attendance.present())
    post(trainer_at{node}, message::halt{});
  const auto deletion = std::make_shared<std::optional<message::shut_down>>();
  context().offload(storage_thread,
                    [deletion, write = std::exchange(conclusion_, nullptr)] {
                      try {
                        write();
                      } catch (const deleted_run& cause) {
                        *deletion = {ending::failed, cause.what()};
                      }
                    },
                    {});
  // The job ends even if that throws; `recover_from` then has the last word. But a folder that
  // was deleted is the true cause of whatever failed first.
  context().offload(
      storage_thread, [] {}, [this, deletion] { close(deletion->value_or(farewell_)); });
}

void tracker::close(message::shut_down farewell) {
  if (current_state != state::concluding)
    return;
  enter(state::closing);
  farewell_ = std::move(farewell);
  unready_.clear();
  for (node_index node = tracker_node + 1; node < own_cluster.nodes.size(); ++node) {
    if (attendance.is_present(node))
      say_farewell(node);
    // If the very first claim failed, nodes that are waiting have had no time to dial yet.
    else if (generation() == 0 && !farewell_.cause.empty())
      unready_.insert(node);
  }
  if (unready_.empty())
    finish_closing();
}

void tracker::say_farewell(node_index node) {
  unready_.insert(node);
  send_farewell(node, farewell_);
}

void tracker::finish_closing() {
  enter(state::closed);
  send_farewell(tracker_node, farewell_);
}

std::vector<node_index> tracker::awaited_nodes() const {
  if (current_state == state::admitting)
    return attendance.awaited(context().awake());
  if (current_state == state::starting || current_state == state::closing)
    return {unready_.begin(), unready_.end()};
  return {};
}

std::optional<awaited> tracker::waiting_for() const {
  awaited wait{fmt::format("generation {}", generation()), "word"};
  for (const node_index node : awaited_nodes())
    wait.whom.push_back(trainer_at{node});
  return wait.whom.empty() ? std::nullopt : std::optional{wait};
}

void tracker::tick() {
  start_if_ready();
  const duration waited = context().awake() - entered_;
  if (current_state == state::closing && waited > closing_time)
    finish_closing();
  if (current_state == state::concluding && waited > own_cluster.step_timeout)
    close({ending::failed, fmt::format("writing the results took longer than {}", names_.step)});
  if (current_state == state::claiming && waited > own_cluster.start_timeout)
    throw failure("checking the last checkpoint took longer than {} ({})", names_.start,
                  format_duration(own_cluster.start_timeout));
  if (current_state != state::admitting && current_state != state::starting)
    return;
  const std::string nodes = name_of(awaited_nodes());
  const char* const duty =
      current_state == state::admitting ? "join" : phase_names.at(static_cast<std::size_t>(phase_));
  if (waited > own_cluster.start_timeout &&
      (current_state == state::starting || !attendance.is_under_way()))
    throw failure("{} did not {} within {} ({})", nodes, duty, names_.start,
                  format_duration(own_cluster.start_timeout));
  if (reminder_.is_due(context().awake())) {
    log_info("waiting for {} to {}", nodes, duty);
    // The nodes may have gone to another Tracker, which has fenced this one.
    context().offload(storage_thread, [this] { recorder_->require_current(); }, {});
  }
}

}  // namespace troupe::internal
