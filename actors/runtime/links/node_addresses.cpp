#include "actors/runtime/links/node_addresses.hpp"

#include <algorithm>

namespace troupe::internal {
namespace {

/// A node that the job puts on a host other than `host` and loopback, or null.
const node_spec* node_elsewhere(const cluster_spec& cluster, node_index index,
                                const std::string& host) {
  const auto found =
      std::find_if(cluster.nodes.begin(), cluster.nodes.end(), [&](const node_spec& other) {
        return &other != &cluster.nodes[index] && other.where.host != host &&
               !is_loopback(other.where.host);
      });
  return found == cluster.nodes.end() ? nullptr : &*found;
}

void refuse_loopback(const cluster_spec& cluster, node_index index, const std::string& advertised,
                     const std::string& shown) {
  if (const node_spec* other = node_elsewhere(cluster, index, advertised))
    throw bad_input(
        "node {} would advertise the loopback address {}, which node {} on {} cannot reach; give "
        "it its machine's own address, in cluster.nodes[{}].host or with --advertise",
        cluster.nodes[index].name, shown, other->name, other->where.host, index);
}

address overridden(const address& usual, const std::optional<address>& given) {
  return given ? address{given->host, given->port != 0 ? given->port : usual.port} : usual;
}

}  // namespace

node_addresses choose_addresses(const cluster_spec& cluster, node_index index,
                                const address_overrides& overrides) {
  const node_spec& spec = cluster.nodes.at(index);
  // Either flag alone stands for both, except that a wildcard cannot be advertised.
  node_addresses chosen{overridden(overridden(spec.where, overrides.advertise), overrides.listen)};
  const address reachable{is_wildcard(chosen.listen.host) ? spec.where.host : chosen.listen.host,
                          chosen.listen.port};
  chosen.advertise = overridden(reachable, overrides.advertise);
  if (is_wildcard(chosen.advertise.host))
    throw bad_input("--advertise: {} is no address that others can dial; give this machine's own",
                    chosen.advertise.host);
  if (is_loopback(chosen.advertise.host))
    refuse_loopback(cluster, index, chosen.advertise.host, chosen.advertise.host);
  if (!is_loopback(chosen.listen.host) && cluster.tls.empty() && !cluster.insecure)
    throw bad_input(
        "node {} would listen on {}, beyond loopback, where anyone who reaches the port could read "
        "or alter the job; set cluster.tls to a folder that troupe certs made, or on a trusted "
        "network set cluster.insecure to true",
        spec.name, chosen.listen.host);
  return chosen;
}

open_port open_node_port(const cluster_spec& cluster, node_index index,
                         const node_addresses& where) {
  open_port port{listener(where.listen, "node " + cluster.nodes[index].name), where.advertise};
  const address& bound = port.socket.bound();
  // Debian's /etc/hosts maps a machine's own name to 127.0.1.1.
  if (where.listen.host == where.advertise.host && is_loopback(bound.host))
    refuse_loopback(cluster, index, where.advertise.host,
                    fmt::format("{} (which {} means here)", bound.host, where.advertise.host));
  if (port.advertised.port == 0)
    port.advertised.port = bound.port;
  return port;
}

}  // namespace troupe::internal
