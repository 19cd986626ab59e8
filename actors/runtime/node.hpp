#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "actors/runtime/actor_logic.hpp"
#include "actors/runtime/node_links.hpp"
#include "actors/runtime/trace_buffer.hpp"
#include "config/cluster.hpp"

namespace caf {
class actor_system;
}

namespace troupe::internal {

/// What `actor_core` has counted for an actor.
struct actor_record {
  std::uint64_t handled = 0;
  /// Messages of another generation.
  std::uint64_t dropped = 0;
};

/// A running actor.
class local_actor {
 public:
  virtual ~local_actor() = default;
  virtual void deliver(envelope mail) = 0;
  virtual void stop() = 0;

  /// Makes the actor call the node's watcher.
  virtual void wake() = 0;

  virtual void inspect(std::shared_ptr<inspection> report) = 0;
};

class node;

/// Follows a node's actors for a program that hosts them. It is called from inside those actors,
/// and with no lock of the node's held.
class node_watcher {
 public:
  virtual ~node_watcher() = default;

  /// A generation begins on this node. Its actors are spawned next.
  virtual void placed(node_index here, const placement& actors) = 0;
  virtual void spawned(node& home, actor_address address, std::shared_ptr<actor_logic> logic) = 0;

  /// After each message. The logic may be read until the call returns.
  virtual void acted(actor_address address, const actor_logic& logic,
                     const actor_record& record) = 0;

  /// Its successor may already have been spawned.
  virtual void ended(actor_address address, const actor_logic& logic,
                     const actor_record& record) = 0;
};

/// The name of every node of a program's ranks, which have only numbers. Errors read it after the
/// word "node".
inline constexpr const char* nameless_node = "of a rank";

/// How often actors and links check their deadlines.
duration tick_interval(const cluster_spec& cluster);

/// A node's directory of actors. It makes addresses location-transparent: a message goes into the
/// mailbox of an actor here, or over the direct link to the node that hosts it, and is never
/// relayed. Any thread may use it.
class node : public std::enable_shared_from_this<node> {
 public:
  node(caf::actor_system& system, cluster_spec cluster, node_index index);

  const cluster_spec& cluster() const { return cluster_; }
  node_index index() const { return index_; }

  /// To be called before any actor is spawned.
  void use_links(std::shared_ptr<node_links> links) { links_ = std::move(links); }
  node_links& links() const { return *links_; }

  /// Optional, and also to be called before any actor is spawned.
  void use_watcher(std::shared_ptr<node_watcher> watcher) { watcher_ = std::move(watcher); }
  node_watcher* watcher() const { return watcher_.get(); }

  /// Has the actor call the watcher's `acted` soon, if it is here.
  void wake(actor_address address);

  /// Starts a typed CAF actor that runs `logic`, which must be a `logic_of` the address's role.
  void spawn(actor_address address, std::shared_ptr<actor_logic> logic);

  /// Ends the actors whose role `is_per_generation`.
  void stop_generation();

  /// Ends all actors, and starts no more.
  void stop_all();

  /// Blocks until every actor has ended.
  void wait_until_empty();

  void route_by(placement actors);
  void send(envelope mail);

  /// Drops the message unless its actor is here.
  void deliver_here(envelope mail);

  /// Such as `worker 2 on node w1`.
  std::string describe(actor_address address) const;

  /// Has every actor, and the links, add to a report once they have handled what is in their
  /// mailboxes. `done` may be called on any thread, and must not block.
  void inspect(std::function<void(node_report)> done);

  /// Whether actors time what they do. To be set before any is spawned.
  void time_actors(bool timed) { timed_ = timed; }
  bool times_actors() const { return timed_; }

  const std::shared_ptr<trace_buffer>& trace() const { return trace_; }

  /// Each actor calls it as it ends.
  void actor_ended();

 private:
  std::optional<node_index> find_host(actor_address address) const;
  void stop_if(const std::function<bool(role)>& chosen);

  caf::actor_system& system_;
  const cluster_spec cluster_;
  const node_index index_;
  std::shared_ptr<node_links> links_;
  std::shared_ptr<node_watcher> watcher_;
  bool timed_ = true;
  const std::shared_ptr<trace_buffer> trace_ = std::make_shared<trace_buffer>();

  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  placement placement_;
  std::map<actor_address, std::shared_ptr<local_actor>> actors_;
  std::size_t running_ = 0;
  bool closed_ = false;
};

/// What a node's links do with their messages. It does not keep the node alive.
std::function<void(envelope)> deliver_to(const std::shared_ptr<node>& home);

}  // namespace troupe::internal
