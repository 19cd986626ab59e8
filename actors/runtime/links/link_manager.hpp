#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "actors/runtime/awake_clock.hpp"
#include "actors/runtime/links/connection.hpp"
#include "actors/runtime/links/secret_proof.hpp"
#include "config/cluster.hpp"
#include "learning/base/identity.hpp"

namespace troupe::internal {

using socket_id = std::uint64_t;

/// The literal addresses of a connection, as one of its ends sees them.
struct socket_ends {
  address dialler;
  address listener;

  std::string text() const { return to_string(dialler) + " to " + to_string(listener); }
};

/// What a link manager needs of the network: CAF's sockets, or a simulation's. No call re-enters
/// the link manager.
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

/// The `here` of a node that learns its index from the Tracker's.
inline constexpr node_index unassigned = std::numeric_limits<node_index>::max();

/// Gives a node index to each process that dials a world's Tracker.
class node_assigner {
 public:
  virtual ~node_assigner() = default;

  /// What it throws is a final refusal. A seat that `is_linked` is then contested, as a node is
  /// that two processes claim.
  virtual node_index seat(const job_identity& claim,
                          const std::function<bool(node_index)>& is_linked) = 0;

  /// Why a process cannot have a seat whose holder is alive.
  virtual std::string contest_for(node_index seat) const = 0;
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
  /// Takes messages from links, and `link_opened` and `link_closed`.
  std::function<void(envelope)> deliver;
  /// On a world's Tracker.
  std::shared_ptr<node_assigner> seats;
  /// On an `unassigned` node, whose `job` is its claim: told its index and the count of nodes.
  std::function<void(node_index, std::uint32_t)> on_assigned;
  /// What admits a node where there is no `tls`.
  secret_source secret;
};

/// A node's direct links: dialling, admission, heartbeats and loss. The node with the higher index
/// dials, unless links are made on demand. It has no socket or clock of its own, and is for one
/// thread at a time.
class link_manager {
 public:
  link_manager(link_settings settings, sockets& network, duration now);

  /// Leads to `link_opened` or `link_closed`, within the failure timeout.
  void dial(node_index node, const address& where);

  /// Drops the message if there is no link; the loss of a link is reported once, on its own.
  void send(node_index node, envelope mail) { send_frame(node, std::move(mail)); }

  /// Drops all links but those with the Tracker's node, and moves these to the new pool.
  void begin_generation(std::uint64_t generation, std::shared_ptr<buffer_pool> pool);

  /// Begins a generation in which the first message for one of `peers` dials it.
  void link_on_demand(std::uint64_t generation, std::shared_ptr<buffer_pool> pool,
                      const std::vector<peer>& peers);

  /// Ends those links once their messages are delivered, and then calls `parted`.
  void part_with_peers(std::function<void()> parted);

  /// Leads to `link_closed`, if there is a link.
  void hang_up(node_index node, const std::string& cause);

  /// Drops every link without a word.
  void close_all();

  // Events from the network. Those for a socket that was closed are ignored.
  socket_id accepted(const socket_ends& ends = {});
  void connected(socket_id socket, const socket_ends& ends = {});
  void received(socket_id socket, std::span<const char> bytes);
  void drained(socket_id socket);
  void closed(socket_id socket, const std::string& cause);
  void tick(duration now);

  /// Writes what the calls since the last flush have queued.
  void flush();

  /// How many more bytes are known to be on their way.
  std::size_t bytes_due(socket_id socket);

  /// Of the open links.
  std::vector<link_report> inspect();

 private:
  enum class stage {
    // Of a link that we dial.
    connecting,
    awaiting_challenge,
    awaiting_listener_proof,
    awaiting_welcome,
    // Of one that we accept.
    awaiting_hello,
    awaiting_dialler_proof,
    awaiting_greeting,
    refusing,
    // Of both.
    open,
  };

  /// The dialler was turned away.
  struct turned_away : error {
    explicit turned_away(const frame::refusal& why)
        : error(error_kind::failure, why.cause), final(why.final) {}

    bool final;
  };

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
    proof_subject subject;
    /// The one that our dial has tried.
    std::string secret;
  };

  struct demanded_link {
    address where;
    /// Our own dial, while it is under way.
    socket_id dial = 0;
    std::vector<frame::any> waiting;
  };

  void send_frame(node_index node, frame::any next);
  socket_id connect(node_index node, address where);
  void challenge(socket_id socket, frame::hello hello);
  void answer(socket_id socket, frame::challenge challenge);
  void check_dialler(socket_id socket, const frame::proof& proof);
  void check_listener(socket_id socket, const frame::proof& proof);
  void greet(socket_id socket);
  void take_welcome(socket_id socket, const frame::welcome& welcome);
  std::optional<frame::refusal> seat(frame::greeting& greeting);
  socket_id add_link(stage state, std::optional<node_index> node);
  link* find(socket_id socket);
  void speak(socket_id socket, frame::any next);
  void take(socket_id socket, frame::any next);
  void take_before_open(socket_id socket, frame::any next);
  void admit(socket_id socket, frame::greeting greeting);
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
  /// None until the Tracker has proven it.
  std::optional<std::string> secret_;
  /// That of our link with the Tracker, if its address is link-local.
  std::string zone_;
  std::uint64_t generation_ = 0;
  std::shared_ptr<buffer_pool> pool_ = std::make_shared<buffer_pool>();

  socket_id last_socket_ = 0;
  std::map<socket_id, link> links_;
  std::map<node_index, socket_id> open_;
  std::set<socket_id> unflushed_;
  /// The peers that may be linked on demand. One whose link has ended is no longer here.
  std::map<node_index, demanded_link> on_demand_;
  std::function<void()> parted_;
};

}  // namespace troupe::internal
