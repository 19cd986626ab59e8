#include "actors/links/launched_node.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <thread>

#include "actors/node/log.hpp"
#include "actors/node/reminder.hpp"
#include "config/units.hpp"
#include "learning/files/file_io.hpp"

namespace troupe::internal {
namespace {

/// Connecting a datagram socket sends nothing, but has the kernel choose the route.
std::optional<std::string> source_of_route(const addrinfo& target) {
  const file_descriptor probe(::socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  if (::connect(probe.number(), target.ai_addr, target.ai_addrlen) != 0 ||
      ::getsockname(probe.number(), source, &size) != 0 ||
      ::getnameinfo(source, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    return std::nullopt;
  return text.data();
}

/// Says in `problem` why there is none.
std::optional<std::string> own_host_towards(const address& where, std::string& problem) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  const int status =
      ::getaddrinfo(where.host.c_str(), std::to_string(where.port).c_str(), &wanted, &found);
  problem = status != 0 ? ::gai_strerror(status) : "there is no route to it";
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    if (auto host = source_of_route(*found))
      return host;
  }
  return std::nullopt;
}

void find_own_host(cluster_spec& cluster, node_index index) {
  const address& tracker = cluster.nodes[tracker_node].where;
  if (is_loopback(tracker.host) || !is_loopback(cluster.nodes[index].where.host))
    return;
  const auto began = std::chrono::steady_clock::now();
  reminder next_line;
  next_line.restart({});
  // A pod's name resolves only once that pod is up.
  for (std::string problem;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    if (const auto host = own_host_towards(tracker, problem)) {
      cluster.nodes[index].where.host = *host;
      return;
    }
    const duration waited = std::chrono::steady_clock::now() - began;
    if (waited > cluster.start_timeout)
      throw failure("cannot find the Tracker's host {} within cluster.start_timeout ({}): {}",
                    tracker.host, format_duration(cluster.start_timeout), problem);
    if (next_line.is_due(waited))
      log_info("waiting for the Tracker's host {}: {}", tracker.host, problem);
  }
}

void take_tracker_address(cluster_spec& cluster, const address& offered, bool may_be_loopback) {
  const auto has_no_host = [](const node_spec& entry) { return is_loopback(entry.where.host); };
  node_spec& first = cluster.nodes[tracker_node];
  // torchrun names even a lone machine by its host name, which would need TLS for nothing.
  const bool stays_local = may_be_loopback && std::ranges::all_of(cluster.nodes, has_no_host);
  if (has_no_host(first) && !stays_local)
    first.where.host = offered.host;
  first.where.port = offered.port;
}

}  // namespace

node_index seat_node(cluster_spec& cluster, const launcher_seat& seat,
                     const address_overrides& overrides) {
  const std::size_t nodes = cluster.nodes.size();
  if (seat.size && *seat.size != nodes)
    throw bad_input(
        "--node auto: {}'s count of ranks is {}, but that of cluster.nodes is {}; make them agree",
        seat.launcher, *seat.size, nodes);
  if (seat.rank >= nodes)
    throw bad_input(
        "--node auto: {} is {}, but the count of cluster.nodes is {}; give each rank a node",
        seat.rank_variable, seat.rank, nodes);
  const bool has_own_host =
      overrides.advertise || (overrides.listen && !is_wildcard(overrides.listen->host));
  if (cluster.nodes[tracker_node].where.port == 0 && seat.tracker)
    take_tracker_address(cluster, *seat.tracker, seat.on_one_host == true && !has_own_host);
  if (!has_own_host)
    find_own_host(cluster, seat.rank);
  return seat.rank;
}

void require_reachable(const launcher_seat& seat, const node_addresses& where,
                       const open_port& port) {
  // Debian's /etc/hosts maps a machine's own name to 127.0.1.1.
  const std::string& host =
      where.listen.host == where.advertise.host ? port.socket.bound().host : where.advertise.host;
  if (seat.on_one_host == false && is_loopback(host))
    throw bad_input(
        "--node auto: {} has ranks on other machines, which cannot reach this one at {}; set "
        "TROUPE_TRACKER to an address of "
        "rank 0's machine that they can dial",
        seat.launcher, host);
}

}  // namespace troupe::internal
