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

}  // namespace

node_index seat_node(cluster_spec& cluster, const launcher_seat& seat) {
  const std::size_t nodes = cluster.nodes.size();
  if (seat.size && *seat.size != nodes)
    throw bad_input(
        "--node auto: {} started {} ranks, but cluster.nodes is {}; make them agree, as with --set "
        "cluster.nodes={}",
        seat.launcher, *seat.size, nodes, *seat.size);
  if (seat.rank >= nodes)
    throw bad_input("--node auto: {} is {}, but cluster.nodes is {}; give it a node for each rank",
                    seat.rank_variable, seat.rank, nodes);
  address& tracker = cluster.nodes[tracker_node].where;
  if (tracker.port == 0 && seat.tracker)
    tracker = *seat.tracker;
  // Launchers name even one machine by its host name, which would need TLS for nothing.
  const auto is_local = [](const node_spec& entry) { return is_loopback(entry.where.host); };
  if (seat.on_one_host && !is_loopback(tracker.host) &&
      std::all_of(cluster.nodes.begin() + 1, cluster.nodes.end(), is_local))
    tracker.host = "127.0.0.1";
  return seat.rank;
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

}  // namespace troupe::internal
