#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "actors/links/connection.hpp"
#include "actors/node/awake_clock.hpp"
#include "config/cluster.hpp"
#include "learning/checkpoint/identity.hpp"

namespace troupe::internal {

using socket_id = std::uint64_t;

/// What a switchboard needs of the network: CAF's sockets, or a simulation's. No call re-enters
/// the switchboard.
class sockets {
 public:
  /// Leads to `connected` or `closed`, unless the peer never answers.
  virtual void connect(socket_id socket, const address& where) = 0;

  /// Bytes appended here go out after `flush`, and `drained` follows.
  virtual std::vector<char>& output(socket_id socket) = 0;
  virtual void flush(socket_id socket) = 0;

  /// Drops the socket at once, with whatever is unsent.
  virtual void close(socket_id socket) = 0;

 protected:
  ~sockets() = default;
};

struct link_settings {
  cluster_spec cluster;
  node_index here = 0;
  /// What a node must agree on to be admitted.
  job_identity job;
  std::uint64_t incarnation = 0;
  /// Reads the id in the run's folder, which may appear only once the Tracker is up.
  std::function<std::string()> read_folder_id;
  std::optional<tls_context> tls;
  /// Takes letters from links, and `link_opened` and `link_closed`.
  std::function<void(letter)> deliver;
};

/// A node's direct links: dialling, admission, heartbeats and loss. The node with the higher index
/// dials. It has no socket or clock of its own, and is for one thread at a time.
class switchboard {
 public:
  switchboard(link_settings settings, sockets& network, duration now);

  /// Leads to `link_opened` or `link_closed`, within the failure timeout.
  void dial(node_index node, const address& where);

  /// Drops the letter if there is no link; the loss of a link is reported once, on its own.
  void send(node_index node, letter mail);

  /// Drops all links but those with the Tracker's node, and moves these to the new pool.
  void begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool);

  /// Leads to `link_closed`, if there is a link.
  void hang_up(node_index node, const std::string& cause);

  /// Drops every link without a word.
  void close_all();

  // Events from the network. Those for a socket that was closed are ignored.
  socket_id accepted();
  void connected(socket_id socket);
  void received(socket_id socket, std::span<const char> bytes);
  void drained(socket_id socket);
  void closed(socket_id socket, const std::string& cause);
  void tick(duration now);

  /// Writes what the calls since the last flush have queued.
  void flush();

  /// How many more bytes are known to be on their way.
  std::size_t bytes_due(socket_id socket);

  link_traffic traffic_to(node_index node);

 private:
  enum class stage { connecting, greeting, listening, refusing, open };

  struct link {
    stage state = stage::connecting;
    connection stream;
    /// Known from the start if we dialled, and otherwise once it is admitted.
    std::optional<node_index> node;
    std::uint64_t incarnation = 0;
    duration began{};
    duration last_heard{};
    duration last_spoke{};
    /// Another process that claims to be this node, and since when.
    std::uint64_t rival = 0;
    duration rival_since{};
  };

  socket_id add_link(stage state, std::optional<node_index> node);
  link* find(socket_id socket);
  void speak(socket_id socket, frame::any next);
  void take(socket_id socket, frame::any next);
  void admit(socket_id socket, const frame::greeting& greeting);
  std::optional<frame::refusal> judge(const frame::greeting& greeting);
  std::optional<frame::refusal> judge_rival(link& present, std::uint64_t incarnation) const;
  void refuse(socket_id socket, frame::refusal why);
  void open(socket_id socket, node_index node);
  void drop(socket_id socket);
  void lose(socket_id socket, const std::string& cause, bool refused = false);
  void announce(message::any event);

  link_settings settings_;
  sockets& network_;
  awake_clock clock_;
  duration now_{};
  duration heartbeat_interval_;
  std::string folder_id_;
  std::uint64_t generation_ = 0;
  std::shared_ptr<buffer_pool> pool_ = std::make_shared<buffer_pool>();

  socket_id last_socket_ = 0;
  std::map<socket_id, link> links_;
  std::map<node_index, socket_id> open_;
  std::set<socket_id> unflushed_;
};

}  // namespace troupe::internal
