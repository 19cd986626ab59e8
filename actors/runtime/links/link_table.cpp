#include "actors/runtime/links/link_table.hpp"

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
  links_.erase(socket);
  unflushed_.erase(socket);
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

void link_table::queue(node_link& link, frame::any next, duration now) {
  link.stream.frames().queue(std::move(next));
  link.last_sent = now;
  mark_unflushed(link);
}

node_link* link_table::take_unflushed() {
  return unflushed_.empty() ? nullptr : &links_.at(unflushed_.extract(unflushed_.begin()).value());
}

void link_table::flush(node_link& link) {
  link.stream.write_to(network_.output(link.socket));
  network_.flush(link.socket);
}

std::vector<link_report> link_table::inspect(duration now) {
  std::vector<link_report> reports;
  for (const auto& [peer, socket] : open_) {
    node_link& link = links_.at(socket);
    const frame_stream& frames = link.stream.frames();
    reports.push_back({peer, frames.shares_memory(), uses_tls(), now - link.last_received});
    frames.list(reports.back().figures);
  }
  return reports;
}

}  // namespace troupe::internal
