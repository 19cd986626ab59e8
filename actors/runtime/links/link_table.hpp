#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "actors/runtime/links/authentication.hpp"
#include "actors/runtime/links/connection.hpp"
#include "actors/runtime/links/sockets.hpp"

namespace troupe::internal {

/// A dialled link is connecting, authenticating, awaiting_welcome and then open. An accepted one is
/// authenticating, awaiting_greeting, and then open or refusing. With TLS, neither is ever
/// authenticating, since a certificate proves more than the secret would.
enum class link_state {
  connecting,
  authenticating,
  awaiting_welcome,
  awaiting_greeting,
  refusing,
  open,
};

/// One connection with another process.
struct node_link {
  socket_id socket = 0;
  link_state state = link_state::connecting;
  connection stream;
  /// Known from the start if this node dialled, and otherwise once the peer is admitted.
  std::optional<node_index> node;
  duration began{};
  /// Both are of the socket, even if frames go by a ring. So a cut in the network is noticed.
  duration last_received{};
  duration last_sent{};
  /// By the socket or a ring.
  duration last_frame{};
  std::optional<authentication> proofs;
  /// That of a process that dialled this node.
  std::uint64_t incarnation = 0;
  /// The incarnation of another process that claims to be the same node, and since when.
  std::uint64_t duplicate = 0;
  duration duplicate_since{};
  bool is_unflushed = false;
};

/// A node's links and their sockets, by socket and by peer.
class link_table {
 public:
  link_table(sockets& network, std::optional<tls_context> tls)
      : network_(network), tls_(std::move(tls)) {}

  bool uses_tls() const { return tls_.has_value(); }

  node_link& dial(node_index node, const address& where, duration now);
  node_link& accept(duration now);
  void open(node_link& link, node_index node);

  /// Closes the socket, and destroys the link.
  void remove(node_link& link);

  /// Null if there is none.
  node_link* find(socket_id socket);
  node_link* open_link_with(node_index node);
  bool is_linked(node_index node) const { return open_.contains(node); }
  std::size_t count_clients() const;
  std::size_t count_joiners() const;

  /// Oldest first.
  std::vector<socket_id> all_sockets() const;

  /// Those whose peer has not said which node it is, oldest first.
  std::vector<socket_id> unidentified() const;

  /// Replaces `found` by the links that have a ring, or by those in which bytes can move.
  void find_rings(bool only_ready, std::vector<socket_id>& found) const;

  /// Whether any link with a node other than `ignored` sends or receives frames by its socket.
  bool has_socket_frames(std::optional<node_index> ignored) const;

  void queue(node_link& link, frame::any&& next, duration now);

  /// Has the link's socket send something.
  void keep_alive(node_link& link, duration now);

  /// The link may have bytes to write.
  void mark_unflushed(node_link& link);

  /// Takes the mark off a link that has it. Null if none has.
  node_link* take_unflushed();

  /// Hands the link's bytes to its socket or ring. Throws if TLS fails, or the ring is damaged.
  void flush(node_link& link, bool polled);

  /// Of the open links with nodes.
  std::vector<link_report> inspect(duration now);

 private:
  node_link& add(link_state state, std::optional<node_index> node, duration now);

  sockets& network_;
  std::optional<tls_context> tls_;
  socket_id last_socket_ = 0;
  std::map<socket_id, node_link> links_;
  std::map<node_index, socket_id> open_;
  std::deque<node_link*> unflushed_;
};

}  // namespace troupe::internal
