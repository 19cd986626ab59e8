#include "actors/runtime/links/link_manager.hpp"

#include <algorithm>

#include "actors/runtime/node.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// Connections that have not said who they are, beyond one for each node.
constexpr std::size_t most_strangers = 64;

/// Leaves the stream that is being read before its link is dropped.
struct goodbye_heard {};

}  // namespace

link_manager::link_manager(link_settings settings, sockets& network, duration now)
    : settings_(std::move(settings)),
      network_(network),
      clock_(tick_interval(settings_.cluster), now),
      heartbeat_interval_(
          std::min<duration>(settings_.cluster.failure_timeout / 4, std::chrono::seconds(1))),
      folder_id_(settings_.here == tracker_node ? settings_.read_folder_id() : "") {
  if (!settings_.secret.read)
    secret_.emplace();
  else if (settings_.here == tracker_node)
    secret_ = settings_.secret.read(settings_.secret.name);
}

socket_id link_manager::add_link(stage state, std::optional<node_index> node) {
  const tls_context* const tls = settings_.tls ? &*settings_.tls : nullptr;
  links_.emplace(++last_socket_,
                 link{state, connection(tls, node.has_value()), node, 0, now_, now_, now_});
  return last_socket_;
}

link_manager::link* link_manager::find(socket_id socket) {
  const auto found = links_.find(socket);
  return found == links_.end() ? nullptr : &found->second;
}

void link_manager::speak(socket_id socket, frame::any next) {
  link& line = links_.at(socket);
  line.stream.frames().queue(std::move(next));
  line.last_spoke = now_;
  unflushed_.insert(socket);
}

void link_manager::dial(node_index node, const address& where) {
  connect(node, where);
}

socket_id link_manager::connect(node_index node, address where) {
  // A peer's zone names an interface of its own machine. We reach it by the one to the Tracker.
  if (const std::size_t length = zone_of(where.host).size(); length > 0 && !zone_.empty())
    where.host.replace(where.host.size() - length, length, zone_);
  const socket_id socket = add_link(stage::connecting, node);
  network_.connect(socket, where);
  return socket;
}

socket_id link_manager::accepted(const socket_ends& ends) {
  const auto is_stranger = [](const auto& entry) { return !entry.second.node; };
  if (static_cast<std::size_t>(std::count_if(links_.begin(), links_.end(), is_stranger)) >=
      most_strangers + settings_.cluster.nodes.size())
    drop(std::find_if(links_.begin(), links_.end(), is_stranger)->first);
  const socket_id socket =
      add_link(settings_.tls ? stage::awaiting_greeting : stage::awaiting_hello, std::nullopt);
  links_.at(socket).subject.ends = ends.text();
  return socket;
}

void link_manager::received(socket_id socket, std::span<const char> bytes) {
  link* const line = find(socket);
  if (line == nullptr || line->state == stage::refusing)
    return;
  line->last_heard = now_;
  unflushed_.insert(socket);
  // Only a peer that is not yet linked can be hopeless; a link that breaks may be made again.
  const auto hopeless = [&](const error& cause, bool tell) {
    if (line->node)
      lose(socket, cause.what(), line->state != stage::open);
    else if (tell)
      refuse(socket, {cause.what(), true});
    else
      drop(socket);
  };
  try {
    line->stream.read(bytes, [&](frame::any next) { take(socket, std::move(next)); });
  } catch (const goodbye_heard&) {
    drop(socket);
  } catch (const turned_away& cause) {
    lose(socket, cause.what(), cause.final);
  } catch (const version_mismatch& cause) {
    hopeless(cause, true);
  } catch (const tls_mismatch& cause) {
    hopeless(cause, true);
  } catch (const tls_failure& cause) {
    if (!line->node)
      line->state = stage::refusing;  // The alert that is now queued tells the peer why.
    else
      hopeless(cause, false);
  } catch (const error& cause) {
    if (line->node)
      lose(socket, cause.what());
    else
      drop(socket);
  }
}

void link_manager::take(socket_id socket, frame::any next) {
  if (std::holds_alternative<frame::heartbeat>(next))
    return;
  const bool is_open = links_.at(socket).state == stage::open;
  if (auto* mail = std::get_if<envelope>(&next); mail != nullptr && is_open)
    settings_.deliver(std::move(*mail));
  else if (std::holds_alternative<frame::goodbye>(next) && is_open)
    throw goodbye_heard{};
  else
    take_before_open(socket, std::move(next));
}

void link_manager::open(socket_id socket, node_index node) {
  link& line = links_.at(socket);
  line.state = stage::open;
  line.node = node;
  line.stream.frames().use_pool(pool_);
  open_[node] = socket;
  if (const auto demanded = on_demand_.find(node); demanded != on_demand_.end()) {
    demanded->second.dial = 0;
    for (frame::any& next : std::exchange(demanded->second.waiting, {}))
      speak(socket, std::move(next));
  }
  announce(message::link_opened{node, generation_});
}

void link_manager::send_frame(node_index node, frame::any next) {
  if (const auto found = open_.find(node); found != open_.end()) {
    speak(found->second, std::move(next));
  } else if (const auto demanded = on_demand_.find(node); demanded != on_demand_.end()) {
    demanded_link& other = demanded->second;
    other.waiting.push_back(std::move(next));
    if (other.dial == 0)
      other.dial = connect(node, other.where);
  }
}

void link_manager::link_on_demand(std::uint64_t generation, std::shared_ptr<buffer_pool> pool,
                                  const std::vector<peer>& peers) {
  generation_ = generation;
  pool_ = std::move(pool);
  for (const peer& other : peers)
    on_demand_[other.node] = {other.where};
  on_demand_.erase(settings_.here);
}

void link_manager::part_with_peers(std::function<void()> parted) {
  std::erase_if(on_demand_, [this](const auto& entry) {
    return entry.second.dial == 0 && !open_.contains(entry.first);
  });
  for (const auto& entry : on_demand_)
    send_frame(entry.first, frame::goodbye{});
  if (on_demand_.empty())
    parted();
  else
    parted_ = std::move(parted);
}

void link_manager::begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool) {
  generation_ = generation;
  pool_ = std::move(pool);
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [socket, line] = *next++;
    if (line.node && line.node != tracker_node && settings_.here != tracker_node) {
      drop(socket);
    } else if (line.state == stage::open) {
      line.stream.frames().use_pool(pool_);
      unflushed_.insert(socket);
    }
  }
}

void link_manager::hang_up(node_index node, const std::string& cause) {
  if (const auto found = open_.find(node); found != open_.end())
    lose(found->second, cause);
}

void link_manager::close_all() {
  on_demand_.clear();
  parted_ = nullptr;
  while (!links_.empty())
    drop(links_.begin()->first);
}

void link_manager::drained(socket_id socket) {
  if (link* line = find(socket); line != nullptr && line->stream.frames().has_output())
    unflushed_.insert(socket);
}

void link_manager::flush() {
  while (!unflushed_.empty()) {
    const socket_id socket = unflushed_.extract(unflushed_.begin()).value();
    try {
      links_.at(socket).stream.write_to(network_.output(socket));
      network_.flush(socket);
    } catch (const error& cause) {
      lose(socket, cause.what());
    }
  }
}

void link_manager::closed(socket_id socket, const std::string& cause) {
  if (find(socket) != nullptr)
    lose(socket, cause);
}

void link_manager::tick(duration now) {
  clock_.tick(now);
  now_ = clock_.read(now);
  const duration limit = settings_.cluster.failure_timeout;
  for (auto next = links_.begin(); next != links_.end();) {
    auto& [socket, line] = *next++;
    if (line.state != stage::open) {
      if (now_ - line.began > limit)
        lose(socket, fmt::format("no answer for {}", format_duration(limit)));
    } else if (now_ - line.last_heard > limit) {
      lose(socket, fmt::format("no word for {}; its process is stopped or cut off",
                               format_duration(limit)));
    } else if (now_ - line.last_spoke >= heartbeat_interval_ &&
               !line.stream.frames().has_output()) {
      speak(socket, frame::heartbeat{});
    }
  }
}

void link_manager::drop(socket_id socket) {
  const link& line = links_.at(socket);
  if (line.state == stage::open)
    open_.erase(*line.node);
  const auto demanded = line.node ? on_demand_.find(*line.node) : on_demand_.end();
  if (demanded != on_demand_.end() &&
      (line.state == stage::open || demanded->second.dial == socket)) {
    on_demand_.erase(demanded);
    if (on_demand_.empty() && parted_)
      std::exchange(parted_, nullptr)();
  }
  links_.erase(socket);
  unflushed_.erase(socket);
  network_.close(socket);
}

void link_manager::lose(socket_id socket, const std::string& cause, bool refused) {
  const std::optional<node_index> node = links_.at(socket).node;
  drop(socket);
  if (node)
    announce(message::link_closed{*node, cause, refused, generation_});
}

void link_manager::announce(message::any event) {
  const actor_address trainer = trainer_at{settings_.here};
  // On the Tracker's node every link is a member's, and what becomes of it is the Tracker's affair.
  const bool for_tracker =
      settings_.here == tracker_node && std::holds_alternative<message::link_closed>(event);
  settings_.deliver({generation_, trainer, for_tracker ? the_tracker : trainer, std::move(event)});
}

std::size_t link_manager::bytes_due(socket_id socket) {
  link* const line = find(socket);
  return line == nullptr ? 0 : line->stream.frames().bytes_due();
}

std::vector<link_report> link_manager::inspect() {
  std::vector<link_report> reports;
  for (const auto& [peer, socket] : open_) {
    link& line = links_.at(socket);
    const frame_stream& frames = line.stream.frames();
    reports.push_back(
        {peer, frames.shares_memory(), settings_.tls.has_value(), now_ - line.last_heard});
    frames.list(reports.back().figures);
  }
  return reports;
}

}  // namespace troupe::internal
