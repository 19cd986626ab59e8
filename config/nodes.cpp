#include "config/nodes.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "config/given_name.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

constexpr const char* default_host = "127.0.0.1";

namespace one_node {
constexpr text_option name{
    "name", "Unique, printable, without / and not auto. By default node and its index.",
    optional_key};
constexpr text_option host{"host", "Where the others reach it: a name, or an IPv4 or IPv6 address.",
                           default_host};
constexpr integer_option port{
    "port",
    "0 takes any free port. Only the first node needs a fixed one, and only with --node.",
    {0, 65535},
    0};
constexpr choice_option role{"", "", {"worker", "server"}};
constexpr list_option roles{"roles",
                            "Which actors it may host. A first node with [] only tracks.",
                            role,
                            optional_key,
                            {.or_single = true, .fallback = role.choices}};
constexpr auto whole =
    shared_as("node", object_option{"", "One process of the job.", {name, host, port, roles}});
}  // namespace one_node

constexpr integer_option node_count{"nodes", "", {1, most_nodes}, 1};
constexpr list_option node_list{
    node_count.key, "", one_node::whole, optional_key, {.length = node_count.allowed}};
constexpr either_option nodes_option{
    node_count.key,
    "A count of local nodes, or a list of nodes. The first hosts the Tracker.",
    {node_count, node_list},
    optional_key};
constexpr text_option tracker_option{
    "tracker",
    "HOST:PORT or [IPV6]:PORT of the first node. By default TROUPE_TRACKER.",
    optional_key,
    {.examples = {"127.0.0.1:24600"}}};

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
  if (cluster.has(tracker_option))
    tracker = parse_tracker(tracker_option.read(cluster), cluster.path_of(tracker_option));
  else if (first.where.port == 0 && variable != nullptr && *variable != '\0')
    tracker = parse_tracker(variable, "TROUPE_TRACKER");
  if (tracker && first.where.port == 0)
    first.where = *tracker;
}

std::string read_name(section& options, std::size_t index) {
  auto name = read_given_name(options, one_node::name, default_name(index));
  if (!is_node_name(name))
    throw options.refuse(one_node::name, node_name_rule);
  if (name == "auto")
    throw options.refuse(one_node::name,
                         "\"auto\" is reserved for --node auto; choose another name");
  return name;
}

void read_roles(section& options, node_spec& node) {
  const std::span known(one_node::role.choices.begin(), one_node::role.choices.end());
  const name_list& by_default = one_node::roles.form.fallback;
  node.works = node.serves = false;
  for (const auto& role : options.texts(
           one_node::roles, std::vector<std::string>(by_default.begin(), by_default.end()))) {
    if (std::find(known.begin(), known.end(), role) == known.end())
      throw options.refuse(one_node::roles, fmt::format("unknown role \"{}\"; {}", excerpt(role),
                                                        suggest_name(role, known)));
    (role == "worker" ? node.works : node.serves) = true;
  }
}

node_spec read_node(section& options, std::size_t index) {
  node_spec node{.name = read_name(options, index)};
  node.where = parse_reachable(one_node::host.read(options), options.path_of(one_node::host));
  if (node.where.port != 0)
    throw options.refuse(one_node::host, "give the port under the key \"port\"");
  node.where.port = static_cast<std::uint16_t>(one_node::port.read(options));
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
      throw entries[index].refuse(one_node::name, fmt::format("\"{}\" is already the name of {}",
                                                              node.name, entries[first].path()));
    if (node.where.port == 0)
      continue;
    const auto where = to_string(
        {node.where.host == "localhost" ? default_host : node.where.host, node.where.port});
    if (const auto first = by_address.emplace(where, index).first->second; first != index)
      throw entries[index].refuse(
          one_node::port,
          fmt::format("{} is already the address of node {}", where, nodes[first].name));
  }
}

std::vector<node_spec> listed_nodes(section& cluster) {
  auto entries = cluster.children(node_list);
  if (entries.empty() || entries.size() > most_nodes)
    throw cluster.refuse(node_list, fmt::format("expected 1 to {} nodes, found a list of {}",
                                                most_nodes, entries.size()));
  std::vector<node_spec> nodes;
  nodes.reserve(entries.size());
  for (auto& entry : entries)
    nodes.push_back(read_node(entry, nodes.size()));
  place_tracker(cluster, nodes.front());
  require_distinct(nodes, entries);
  if (std::none_of(nodes.begin(), nodes.end(), [](const node_spec& node) { return node.works; }))
    throw cluster.refuse(node_list, "no node has the role \"worker\"");
  if (std::none_of(nodes.begin(), nodes.end(), [](const node_spec& node) { return node.serves; }))
    throw cluster.refuse(node_list, "no node has the role \"server\", which holds the parameters");
  return nodes;
}

std::vector<node_spec> counted_nodes(section& cluster) {
  const auto count = static_cast<std::size_t>(node_count.read(cluster));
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

constinit const option_group node_keys{nodes_option, tracker_option};

bool is_node_name(std::string_view name) {
  // Names appear in messages, on command lines, in file names and in JSON.
  for (std::string_view rest = name; !rest.empty();) {
    if (take_character(rest) == no_character)
      return false;
  }
  return is_printable(name) && name.size() <= 128 && name.find('/') == std::string_view::npos;
}

bool names_nodes(section& cluster) {
  return cluster.has(nodes_option);
}

std::vector<node_spec> read_nodes(section& cluster) {
  return cluster.holds_list(nodes_option) ? listed_nodes(cluster) : counted_nodes(cluster);
}

}  // namespace troupe::internal
