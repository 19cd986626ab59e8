// The switchboard's handshake: who may link with this node.

#include "actors/links/switchboard.hpp"
#include "actors/node/log.hpp"

namespace troupe::internal {
namespace {

job_identity identity_in(const std::vector<frame::setting>& settings) {
  job_identity identity;
  for (const frame::setting& entry : settings)
    identity[entry.key] = entry.value;
  return identity;
}

std::vector<frame::setting> settings_of(const job_identity& identity) {
  std::vector<frame::setting> settings;
  for (const auto& [key, value] : identity)
    settings.push_back({key, value});
  return settings;
}

}  // namespace

void switchboard::connected(socket_id socket) {
  link* const line = find(socket);
  if (line == nullptr)
    return;
  line->state = stage::greeting;
  try {
    // A node that dials the Tracker has no actors, so this read holds nothing up.
    if (line->node == tracker_node)
      folder_id_ = settings_.read_folder_id();
  } catch (const error& cause) {
    lose(socket, cause.what(), true);
    return;
  }
  speak(socket, frame::greeting{settings_of(settings_.job), folder_id_, settings_.here, *line->node,
                                settings_.incarnation, generation_});
}

void switchboard::take_welcome(socket_id socket, const frame::welcome& welcome) {
  if (settings_.here == unseated) {
    if (welcome.seat == tracker_node || welcome.seat >= welcome.nodes)
      throw failure("it gave out seat {} of {}", welcome.seat, welcome.nodes);
    settings_.here = welcome.seat;
    settings_.job = identity_in(welcome.job);
    settings_.cluster.nodes.resize(welcome.nodes);
    settings_.on_seated(welcome.seat, welcome.nodes);
  }
  open(socket, *links_.at(socket).node);
}

void switchboard::admit(socket_id socket, frame::greeting greeting) {
  auto why = settings_.seats ? seat(greeting) : judge(greeting);
  const auto demanded = on_demand_.find(greeting.from);
  // Of two dials that cross, the higher node's stands. The lower drops its own on seeing that one.
  if (!why && demanded != on_demand_.end() &&
      (demanded->second.dial != 0 || open_.contains(greeting.from))) {
    if (greeting.from < settings_.here) {
      links_.at(socket).state = stage::refusing;
      return;
    }
    if (const socket_id own = std::exchange(demanded->second.dial, 0))
      drop(own);
  }
  if (const auto present = open_.find(greeting.from); !why && present != open_.end())
    why = judge_rival(links_.at(present->second), greeting.incarnation);
  if (why) {
    refuse(socket, std::move(*why));
    return;
  }
  if (const auto earlier = open_.find(greeting.from); earlier != open_.end())
    lose(earlier->second, "it lost its link, and dialled again");
  links_.at(socket).incarnation = greeting.incarnation;
  frame::welcome welcome;
  if (settings_.seats)
    welcome = {greeting.from, static_cast<std::uint32_t>(settings_.cluster.nodes.size()),
               settings_of(settings_.job)};
  speak(socket, std::move(welcome));
  open(socket, greeting.from);
}

std::optional<frame::refusal> switchboard::seat(frame::greeting& greeting) {
  if (greeting.from != unseated)
    return frame::refusal{"the Tracker of a program's ranks listens at that address", true};
  try {
    greeting.from = settings_.seats->seat(identity_in(greeting.job),
                                          [this](node_index node) { return open_.contains(node); });
  } catch (const error& cause) {
    return frame::refusal{cause.what(), true};
  }
  return std::nullopt;
}

std::optional<frame::refusal> switchboard::judge(const frame::greeting& greeting) {
  if (settings_.here == unseated || greeting.from == unseated)
    return frame::refusal{"what listens at that address is no Tracker of a program's ranks", true};
  const std::string& name = settings_.cluster.nodes[settings_.here].name;
  const job_identity theirs = identity_in(greeting.job);
  if (theirs != settings_.job)
    return frame::refusal{
        "the two run different jobs: " +
            describe_difference(theirs, "on the new node", settings_.job, "on node " + name),
        true};
  if (greeting.to != settings_.here ||
      (greeting.from <= settings_.here && !on_demand_.contains(greeting.from)) ||
      greeting.from >= settings_.cluster.nodes.size())
    return frame::refusal{fmt::format("node {} listens at that address", name), true};
  if (greeting.folder_id != folder_id_)
    return frame::refusal{
        fmt::format("the new node does not see the folder that node {} writes to; --out must be "
                    "one folder that all nodes share, and that no other run uses",
                    name),
        true};
  if (settings_.here != tracker_node && greeting.generation != generation_)
    return frame::refusal{"the two are in different generations", false};
  return std::nullopt;
}

std::optional<frame::refusal> switchboard::judge_rival(link& present,
                                                       std::uint64_t incarnation) const {
  if (present.incarnation == incarnation)
    return std::nullopt;
  // The process on the link may be dead without our knowing yet. If it keeps talking, it is not.
  if (std::exchange(present.rival, incarnation) != incarnation)
    present.rival_since = now_;
  const bool alive = present.last_heard > present.rival_since + heartbeat_interval_;
  if (settings_.seats)
    return frame::refusal{settings_.seats->contest_for(*present.node), alive};
  return frame::refusal{fmt::format("another process is already running as node {}",
                                    settings_.cluster.nodes[*present.node].name),
                        alive};
}

void switchboard::refuse(socket_id socket, frame::refusal why) {
  if (why.final)
    log_warning("refused a {}: {}", settings_.seats ? "rank" : "node", why.cause);
  // The peer closes the socket once it has read the reason.
  links_.at(socket).state = stage::refusing;
  speak(socket, std::move(why));
}

}  // namespace troupe::internal
