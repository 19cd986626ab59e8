#include "library/ranks/world_tracker.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "actors/runtime/node.hpp"
#include "actors/tracker/placement.hpp"
#include "config/setting_names.hpp"
#include "config/units.hpp"

namespace troupe::internal {

cluster_spec cluster_of(const communicator_options& options, std::uint32_t ranks) {
  // A silence is seen at the next tick, and then the ranks must be told, all within the timeout.
  const duration silence = std::max<duration>(
      options.failure_timeout * 7 / 10, options.failure_timeout - std::chrono::milliseconds(750));
  return {.nodes = std::vector<node_spec>(ranks + 1, {nameless_node}),
          .workers = ranks,
          .failure_timeout = silence,
          .start_timeout = options.start_timeout,
          .step_timeout = options.call_timeout,
          .insecure = options.insecure};
}

world_tracker::world_tracker(const communicator_options& options,
                             std::shared_ptr<rank_assignment> assignment,
                             const std::shared_ptr<world_recorder>& records, executor& storage,
                             world_events events, closing_handler on_closed)
    : tracker(cluster_of(options, assignment->ranks()), records, storage,
              {"TROUPE_START_TIMEOUT", name_as_given(options.given_names, setting::call_timeout)}),
      assignment_(std::move(assignment)),
      records_(records),
      events_(std::move(events)),
      on_closed_(std::move(on_closed)) {
  members.join(tracker_node, {});
}

std::string world_tracker::name_of(const std::vector<node_index>& nodes) const {
  return assignment_->name_of(nodes);
}

std::uint32_t world_tracker::rank_at(node_index node) const {
  return static_cast<std::uint32_t>(std::ranges::find(hosts_, node) - hosts_.begin());
}

void world_tracker::on(actor_address from, message::join request) {
  if (events_.joined)
    events_.joined();
  tracker::on(from, std::move(request));
}

std::set<node_index> world_tracker::place_generation() {
  hosts_ = assignment_->assign_ranks();
  records_->accept(assignment_->program_at(hosts_.front()));
  calls_at_leaving_.clear();
  unsaved_.clear();
  stall_.reset();
  if (events_.began)
    events_.began();
  std::vector<peer> everyone;
  everyone.reserve(hosts_.size());
  for (const node_index node : hosts_)
    everyone.push_back({node, members.info(node).advertised});
  for (std::uint32_t rank = 0; rank < hosts_.size(); ++rank)
    post(trainer_at{hosts_[rank]}, message::place{generation(),
                                                  {hosts_},
                                                  {neighbours_of(rank, own_cluster.workers)},
                                                  everyone,
                                                  starting_at});
  return {hosts_.begin(), hosts_.end()};
}

void world_tracker::recover(node_index lost, const std::string& cause) {
  if (events_.lost)
    events_.lost(rank_at(lost));
  for (const node_index node : active_nodes) {
    post(trainer_at{node}, message::halt{.loss = cause});
    members.lose(node, context().awake());
  }
  next_generation(false);
}

void world_tracker::on(actor_address /*from*/, message::give_up order) {
  if (!is_ending())
    conclude(ending::failed, order.cause);
}

void world_tracker::on(actor_address from, message::leaving notice) {
  if (events_.left)
    events_.left(rank_at(from.index));
  auto& counts = calls_at_leaving_[rank_at(from.index)];
  for (const message::calls_made& made : notice.channels)
    counts[made.channel] = made.count;
}

void world_tracker::on(actor_address from, message::stop /*request*/) {
  if (current_state != state::running || active_nodes.erase(from.index) == 0)
    return;
  if (active_nodes.empty()) {
    conclude(ending::finished);
    return;
  }
  post(trainer_at{from.index}, message::shut_down{ending::finished});
  members.lose(from.index, context().awake());
}

void world_tracker::send_shut_down(node_index node, const message::shut_down& order) {
  if (node != tracker_node)
    post(trainer_at{node}, order);
  else if (on_closed_)
    on_closed_(order);
}

void world_tracker::on(actor_address from, message::call_stalled call) {
  if (current_state != state::running)
    return;
  if (call.group.empty()) {
    call.group.resize(hosts_.size());
    std::iota(call.group.begin(), call.group.end(), 0);
  }
  const std::uint32_t caller = rank_at(from.index);
  std::set<std::uint32_t> staying;
  for (const std::uint32_t rank : call.group) {
    const auto left = calls_at_leaving_.find(rank);
    if (left == calls_at_leaving_.end())
      staying.insert(rank);
    else if (left->second[call.channel] < call.number)
      throw failure("call {}: rank {} called {}, but {} has shut down without entering that call",
                    call.number, caller, describe(call.signature), name_of({hosts_[rank]}));
  }
  if (call.missed_deadline == duration{} || stall_)
    return;
  staying.insert(caller);
  for (const std::uint32_t rank : staying)
    post(trainer_at{hosts_.at(rank)}, message::count_calls{call.channel});
  stall_ = {std::move(call), caller, std::move(staying)};
}

void world_tracker::on(actor_address from, message::calls_made answer) {
  if (current_state != state::running || !stall_)
    return;
  const message::call_stalled& call = stall_->call;
  stall_->unanswered.erase(rank_at(from.index));
  if (answer.count < call.number)
    stall_->absent.insert(rank_at(from.index));
  if (!stall_->unanswered.empty())
    return;
  const std::set<std::uint32_t>& absent = stall_->absent;
  throw failure(
      "call {}: rank {} has waited {} in {}, and {}; raise {} if the program needs that long",
      call.number, stall_->caller, format_duration(call.missed_deadline), describe(call.signature),
      absent.empty() ? "every rank has entered it"
                     : fmt::format("{}, though alive, had not entered it",
                                   name_ranks({absent.begin(), absent.end()})),
      assignment_->setting_name_at(hosts_.at(stall_->caller), setting::call_timeout));
}

void world_tracker::serve(std::vector<node_index> nodes, std::function<message::served()> work) {
  if (current_state != state::running)
    return;
  const auto answer = std::make_shared<message::served>();
  context().offload(
      storage_thread, [answer, work = std::move(work)] { *answer = work(); },
      [this, answer, nodes = std::move(nodes)] {
        // The recorder begins the next generation only after this, so the answer cannot stray into
        // it.
        for (const node_index node : nodes)
          post(trainer_at{node}, *answer);
      });
}

void world_tracker::on(actor_address from, message::print_line line) {
  if (!line.text.ends_with('\n'))
    line.text += '\n';
  serve({from.index}, [text = std::move(line.text)] {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
      throw failure("the Tracker cannot write to standard output: {}", std::strerror(errno));
    return message::served{};
  });
}

void world_tracker::on(actor_address from, message::save_state part) {
  unsaved_[rank_at(from.index)] = std::move(part);
  if (unsaved_.size() < hosts_.size())
    return;
  std::vector<message::save_state> parts;
  for (auto& entry : std::exchange(unsaved_, {}))
    parts.push_back(std::move(entry.second));
  serve(hosts_, [this, parts] { return message::served{records_->commit(parts)}; });
}

void world_tracker::on(actor_address from, message::load_state /*request*/) {
  serve({from.index}, [this, rank = rank_at(from.index)] { return records_->state_of(rank); });
}

}  // namespace troupe::internal
