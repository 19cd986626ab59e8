#include "config/nodes.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <optional>

#include "config/given_name.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

constexpr std::int64_t most_nodes = 4096;
constexpr const char* default_host = "127.0.0.1";

std::string default_name(std::size_t index) {
  return fmt::format("node{}", index);
}

/// An address that others are to dial.
address parse_reachable(std::string_view text, std::string_view setting) {
  auto where = parse_address(text, setting);
  if (is_wildcard(where.host))
    throw bad_input("{}: no node can dial {}; name the machine here, and pass that to --listen",
                    setting, where.host);
  return where;
}

address parse_tracker(std::string_view text, std::string_view setting) {
  auto where = parse_reachable(text, setting);
  if (where.port == 0)
    throw bad_input("{}: \"{}\" needs a port other than 0; write HOST:PORT or [IPV6]:PORT", setting,
                    text);
  return where;
}

/// Gives the Tracker's address to `first`, unless the node list gave it a port.
void place_tracker(section& cluster, node_spec& first) {
  const char* variable = std::getenv("TROUPE_TRACKER");
  std::optional<address> tracker;
  if (cluster.has("tracker"))
    tracker = parse_tracker(cluster.text("tracker"), cluster.path_of("tracker"));
  else if (first.where.port == 0 && variable != nullptr && *variable != '\0')
    tracker = parse_tracker(variable, "TROUPE_TRACKER");
  if (tracker && first.where.port == 0)
    first.where = *tracker;
}

std::string read_name(section& options, std::size_t index) {
  auto name = read_given_name(options, default_name(index));
  // Names appear in messages, on command lines and in file names.
  if (!is_printable(name) || name.size() > 128 || name.find('/') != std::string::npos)
    throw options.refuse("name", "a name is 1 to 128 printable characters, without \"/\"");
  if (name == "auto")
    throw options.refuse("name", "\"auto\" is reserved for --node auto; choose another name");
  return name;
}

void read_roles(section& options, node_spec& node) {
  constexpr std::array<std::string_view, 2> known{"worker", "server"};
  node.works = node.serves = false;
  for (const auto& role : options.texts("roles", std::vector<std::string>{"worker", "server"})) {
    if (std::find(known.begin(), known.end(), role) == known.end())
      throw options.refuse("roles", fmt::format("unknown role \"{}\"; {}", excerpt(role),
                                                suggest_name(role, known)));
    (role == "worker" ? node.works : node.serves) = true;
  }
}

node_spec read_node(section& options, std::size_t index) {
  node_spec node{.name = read_name(options, index)};
  node.where = parse_reachable(options.text("host", default_host), options.path_of("host"));
  if (node.where.port != 0)
    throw options.refuse("host", "give the port under the key \"port\"");
  node.where.port = static_cast<std::uint16_t>(options.integer("port", {0, 65535}, 0));
  read_roles(options, node);
  options.finish();
  return node;
}

void require_distinct(const std::vector<node_spec>& nodes, const std::vector<section>& entries) {
  std::map<std::string, std::size_t> by_name;
  std::map<std::string, std::size_t> by_address;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const auto& node = nodes[index];
    if (const auto first = by_name.emplace(node.name, index).first->second; first != index)
      throw entries[index].refuse("name", fmt::format("\"{}\" is already the name of {}", node.name,
                                                      entries[first].path()));
    if (node.where.port == 0)
      continue;
    const auto where = to_string(
        {node.where.host == "localhost" ? default_host : node.where.host, node.where.port});
    if (const auto first = by_address.emplace(where, index).first->second; first != index)
      throw entries[index].refuse(
          "port", fmt::format("{} is already the address of node {}", where, nodes[first].name));
  }
}

std::vector<node_spec> listed_nodes(section& cluster) {
  auto entries = cluster.children("nodes");
  if (entries.empty() || entries.size() > most_nodes)
    throw cluster.refuse("nodes", fmt::format("expected 1 to {} nodes, found a list of {}",
                                              most_nodes, entries.size()));
  std::vector<node_spec> nodes;
  nodes.reserve(entries.size());
  for (auto& entry : entries)
    nodes.push_back(read_node(entry, nodes.size()));
  place_tracker(cluster, nodes.front());
  require_distinct(nodes, entries);
  if (std::none_of(nodes.begin(), nodes.end(), [](const node_spec& node) { return node.works; }))
    throw cluster.refuse("nodes", "no node has the role \"worker\"");
  if (std::none_of(nodes.begin(), nodes.end(), [](const node_spec& node) { return node.serves; }))
    throw cluster.refuse("nodes", "no node has the role \"server\", which holds the parameters");
  return nodes;
}

std::vector<node_spec> counted_nodes(section& cluster) {
  const auto count = static_cast<std::size_t>(cluster.integer("nodes", {1, most_nodes}, 1));
  std::vector<node_spec> nodes{{default_name(0), {default_host, 0}}};
  place_tracker(cluster, nodes.front());
  // Following a loopback Tracker keeps the whole cluster in one address family.
  const auto tracker_host = nodes.front().where.host;
  const address others{is_loopback(tracker_host) ? tracker_host : default_host, 0};
  while (nodes.size() < count)
    nodes.push_back({default_name(nodes.size()), others});
  return nodes;
}

}  // namespace

std::vector<node_spec> read_nodes(section& cluster) {
  return cluster.holds_list("nodes") ? listed_nodes(cluster) : counted_nodes(cluster);
}

}  // namespace troupe::internal
