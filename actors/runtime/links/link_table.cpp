#include "actors/runtime/links/link_table.hpp"

#include <algorithm>

namespace troupe::internal {

node_link& link_table::add(link_state state, std::optional<node_index> node, duration now) {
  const socket_id socket = ++last_socket_;
  connection stream(tls_ ? &*tls_ : nullptr, node.has_value());
  return links_.emplace(socket, node_link{socket, state, std::move(stream), node, now, now, now})
      .first->second;
}

node_link& link_table::dial(node_index node, const address& where, duration now) {
  node_link& link = add(link_state::connecting, node, now);
  network_.connect(link.socket, where);
  return link;
}

node_link& link_table::accept(duration now) {
  return add(tls_ ? link_state::awaiting_greeting : link_state::authenticating, std::nullopt, now);
}

void link_table::open(node_link& link, node_index node) {
  link.state = link_state::open;
  link.node = node;
  open_[node] = link.socket;
}

void link_table::remove(node_link& link) {
  const socket_id socket = link.socket;
  if (link.state == link_state::open)
    open_.erase(*link.node);
  std::erase(unflushed_, &link);
  links_.erase(socket);
  network_.close(socket);
}

node_link* link_table::find(socket_id socket) {
  const auto found = links_.find(socket);
  return found == links_.end() ? nullptr : &found->second;
}

node_link* link_table::open_link_with(node_index node) {
  const auto found = open_.find(node);
  return found == open_.end() ? nullptr : &links_.at(found->second);
}

std::size_t link_table::count_clients() const {
  return static_cast<std::size_t>(std::distance(open_.lower_bound(first_client), open_.end()));
}

std::size_t link_table::count_joiners() const {
  return static_cast<std::size_t>(
      std::distance(open_.lower_bound(first_joiner), open_.lower_bound(no_node)));
}

std::vector<socket_id> link_table::all_sockets() const {
  std::vector<socket_id> all;
  all.reserve(links_.size());
  for (const auto& entry : links_)
    all.push_back(entry.first);
  return all;
}

std::vector<socket_id> link_table::unidentified() const {
  std::vector<socket_id> found;
  for (const auto& [socket, link] : links_) {
    if (!link.node)
      found.push_back(socket);
  }
  return found;
}

void link_table::find_rings(bool only_ready, std::vector<socket_id>& found) const {
  found.clear();
  for (const auto& [socket, link] : links_) {
    const connection& stream = link.stream;
    if (only_ready ? stream.is_ring_ready() : stream.sends_by_ring() || stream.receives_by_ring())
      found.push_back(socket);
  }
}

bool link_table::has_socket_frames(std::optional<node_index> ignored) const {
  return std::ranges::any_of(links_, [&](const auto& entry) {
    const node_link& link = entry.second;
    return link.node && link.node != ignored && !is_client(*link.node) &&
           !(link.stream.sends_by_ring() && link.stream.receives_by_ring());
  });
}

void link_table::queue(node_link& link, frame::any&& next, duration now) {
  link.stream.frames().queue(std::move(next));
  if (!link.stream.sends_by_ring())
    link.last_sent = now;
  mark_unflushed(link);
}

void link_table::keep_alive(node_link& link, duration now) {
  link.stream.wake_peer();
  link.last_sent = now;
  mark_unflushed(link);
}

void link_table::mark_unflushed(node_link& link) {
  if (!std::exchange(link.is_unflushed, true))
    unflushed_.push_back(&link);
}

node_link* link_table::take_unflushed() {
  if (unflushed_.empty())
    return nullptr;
  node_link* const link = unflushed_.front();
  unflushed_.pop_front();
  link->is_unflushed = false;
  return link;
}

void link_table::flush(node_link& link, bool polled) {
  link.stream.flush(polled, [this, &link](std::span<const std::span<const char>> pieces) {
    return network_.write(link.socket, pieces);
  });
}

std::vector<link_report> link_table::inspect(duration now) {
  std::vector<link_report> reports;
  for (const auto& [peer, socket] : open_) {
    if (is_client(peer))
      continue;
    node_link& link = links_.at(socket);
    const frame_stream& frames = link.stream.frames();
    const duration silent = now - std::max(link.last_received, link.last_frame);
    reports.push_back({peer, frames.shares_memory(), uses_tls(), silent});
    link.stream.list(reports.back().figures);
  }
  return reports;
}

}  // namespace troupe::internal
