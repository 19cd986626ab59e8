#include "actors/telemetry/port.hpp"

#include "actors/links/own_host.hpp"
#include "actors/node/log.hpp"
#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// The best first.
std::vector<address> telemetry_addresses(const job& description, node_index index) {
  const address& given = description.telemetry.listen;
  if (index == tracker_node)
    return {given};
  // The given host may be an address of the Tracker's machine alone.
  std::vector<address> choices{{given.host, 0}, {"127.0.0.1", 0}};
  if (given.port != 0 && !is_this_machine(description.cluster.nodes[tracker_node].where.host))
    choices.insert(choices.begin(), given);
  return choices;
}

listener listen_for_telemetry(const job& description, node_index index) {
  const std::vector<address> choices = telemetry_addresses(description, index);
  const std::string owner = "node " + description.cluster.nodes[index].name;
  std::string first_cause;
  for (const address& where : choices) {
    try {
      listener socket(where, owner);
      if (!first_cause.empty())
        log_warning("telemetry.listen: {}; it takes {}", first_cause, to_string(socket.bound()));
      return socket;
    } catch (const error& cause) {
      if (first_cause.empty())
        first_cause = cause.what();
    }
  }
  throw failure("telemetry.listen: {}; give another address, or port 0 for any free one",
                first_cause);
}

std::string url_of(address bound, const std::string& own_host) {
  if (is_wildcard(bound.host)) {
    const bool needs_ipv6 = own_host.find(':') != std::string::npos;
    bound.host = needs_ipv6 && bound.host == "0.0.0.0" ? "127.0.0.1" : own_host;
  }
  if (const std::size_t zone = bound.host.find('%'); zone != std::string::npos)
    bound.host.insert(zone + 1, "25");
  return "http://" + to_string(bound);
}

}  // namespace

std::optional<telemetry_port> open_telemetry_port(const job& description, node_index index,
                                                  const std::string& own_host) {
  if (!description.telemetry.enabled)
    return std::nullopt;
  listener socket = listen_for_telemetry(description, index);
  std::string url = url_of(socket.bound(), own_host);
  return telemetry_port{std::move(socket), std::move(url)};
}

void announce(const std::optional<telemetry_port>& port) {
  if (port)
    log_info("dashboard and metrics at {}", port->url);
}

}  // namespace troupe::internal
