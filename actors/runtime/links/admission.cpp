// The link manager's handshake: which of those that it trusts may link with this node.

#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/log.hpp"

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

void link_manager::take_before_open(socket_id socket, frame::any next) {
  const link& line = links_.at(socket);
  const stage state = line.state;
  if (state == stage::awaiting_hello && std::holds_alternative<frame::hello>(next))
    challenge(socket, std::get<frame::hello>(std::move(next)));
  else if (state == stage::awaiting_challenge && std::holds_alternative<frame::challenge>(next))
    answer(socket, std::get<frame::challenge>(std::move(next)));
  else if (state == stage::awaiting_dialler_proof && std::holds_alternative<frame::proof>(next))
    check_dialler(socket, std::get<frame::proof>(next));
  else if (state == stage::awaiting_listener_proof && std::holds_alternative<frame::proof>(next))
    check_listener(socket, std::get<frame::proof>(next));
  else if (state == stage::awaiting_greeting && std::holds_alternative<frame::greeting>(next))
    admit(socket, std::get<frame::greeting>(std::move(next)));
  else if (state == stage::awaiting_welcome && std::holds_alternative<frame::welcome>(next))
    take_welcome(socket, std::get<frame::welcome>(next));
  else if (line.node && state != stage::open && std::holds_alternative<frame::refusal>(next))
    throw turned_away(std::get<frame::refusal>(next));
  else
    throw failure("it sent a frame out of turn");
}

void link_manager::greet(socket_id socket) {
  link& line = links_.at(socket);
  line.state = stage::awaiting_welcome;
  speak(socket, frame::greeting{settings_of(settings_.job), folder_id_, settings_.here, *line.node,
                                settings_.incarnation, generation_});
}

void link_manager::take_welcome(socket_id socket, const frame::welcome& welcome) {
  if (settings_.here == unassigned) {
    if (welcome.seat == tracker_node || welcome.seat >= welcome.nodes)
      throw failure("it gave out seat {} of {}", welcome.seat, welcome.nodes);
    settings_.here = welcome.seat;
    settings_.job = identity_in(welcome.job);
    settings_.cluster.nodes.resize(welcome.nodes);
    settings_.on_assigned(welcome.seat, welcome.nodes);
  }
  open(socket, *links_.at(socket).node);
}

void link_manager::admit(socket_id socket, frame::greeting greeting) {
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

std::optional<frame::refusal> link_manager::seat(frame::greeting& greeting) {
  if (greeting.from != unassigned)
    return frame::refusal{"the Tracker of a program's ranks listens at that address", true};
  try {
    greeting.from = settings_.seats->seat(identity_in(greeting.job),
                                          [this](node_index node) { return open_.contains(node); });
  } catch (const error& cause) {
    return frame::refusal{cause.what(), true};
  }
  return std::nullopt;
}

std::optional<frame::refusal> link_manager::judge(const frame::greeting& greeting) {
  if (settings_.here == unassigned || greeting.from == unassigned)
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

std::optional<frame::refusal> link_manager::judge_rival(link& present,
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

void link_manager::refuse(socket_id socket, frame::refusal why) {
  if (why.final)
    log_warning("refused a {}: {}", settings_.seats ? "rank" : "node", why.cause);
  // The peer closes the socket once it has read the reason.
  links_.at(socket).state = stage::refusing;
  speak(socket, std::move(why));
}

}  // namespace troupe::internal
