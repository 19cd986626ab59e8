#pragma once

#include <optional>

#include "actors/runtime/links/listener.hpp"
#include "config/cluster.hpp"
#include "messages/actor_address.hpp"

namespace troupe::internal {

/// What `--listen` and `--advertise` say. A port of 0 leaves the port as it would have been.
struct address_overrides {
  std::optional<address> listen;
  std::optional<address> advertise;
};

/// Where a node listens, and where it tells the others to reach it.
struct node_addresses {
  address listen;
  /// With port 0, the port that the listener gets.
  address advertise;
};

/// Refuses to listen beyond loopback without TLS or permission, and to advertise an address that
/// the job's other hosts cannot use. Looks no name up.
node_addresses choose_addresses(const cluster_spec& cluster, node_index index,
                                const address_overrides& overrides = {});

struct open_port {
  listener socket;
  address advertised;

  /// What it advertises, or for a name that it listens on, what that means here. Debian's
  /// /etc/hosts maps a machine's own name to 127.0.1.1.
  const std::string& host_for_others(const node_addresses& where) const {
    return where.listen.host == where.advertise.host ? socket.bound().host : advertised.host;
  }
};

/// Listens. Also refuses a host name that turns out to mean loopback in a job of several hosts.
open_port open_node_port(const cluster_spec& cluster, node_index index,
                         const node_addresses& where);

}  // namespace troupe::internal
