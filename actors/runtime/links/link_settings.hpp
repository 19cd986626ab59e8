#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "actors/runtime/links/client_links.hpp"
#include "actors/runtime/links/secret_proof.hpp"
#include "actors/runtime/links/tls.hpp"
#include "config/cluster.hpp"
#include "learning/base/identity.hpp"
#include "messages/interfaces.hpp"

namespace troupe::internal {

/// The `here` of a node that learns its index from the Tracker's node.
inline constexpr node_index unassigned = std::numeric_limits<node_index>::max();

/// Gives a node index to each process that dials a world's Tracker.
class node_assigner {
 public:
  virtual ~node_assigner() = default;

  /// What it throws is a final refusal. It may return a node that `is_linked`. The process is then
  /// admitted only once the one on that link is known to be dead.
  virtual node_index assign(const job_identity& claim,
                            const std::function<bool(node_index)>& is_linked) = 0;

  /// Why a second process cannot be that node.
  virtual std::string describe_duplicate(node_index node) const = 0;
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
  std::function<void(envelope&&)> deliver;
  /// On a world's Tracker.
  std::shared_ptr<node_assigner> assigner;
  /// On an `unassigned` node, whose `job` is its claim: told its index and the count of nodes.
  std::function<void(node_index, std::uint32_t)> on_assigned;
  /// What admits a node where there is no `tls`.
  secret_source secret;
  /// On a client, and on a node that admits clients.
  std::shared_ptr<client_events> clients;
  /// Optional. Given a message whose only payload has yet to arrive, it may replace that by one of
  /// the same size, and then returns its memory. That is written until the link delivers or ends.
  std::function<std::span<char>(envelope&)> place_payload;
  /// Only a joiner needs one.
  std::string name;
  /// Until the first `follow`.
  node_index tracker = tracker_node;
};

}  // namespace troupe::internal
