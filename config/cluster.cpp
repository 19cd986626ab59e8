#include "config/cluster.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "config/given_settings.hpp"
#include "config/nested_option.hpp"
#include "config/nodes.hpp"

namespace troupe::internal {
namespace {

constexpr std::int64_t most_actors = 4096;
constexpr std::int64_t most_threads = 1024;
constexpr std::int64_t most_restarts = 1'000'000;

// In the order of their enumerations.
constexpr std::array<std::string_view, 2> exchange_names{"allreduce", "servers"};
constexpr std::array<std::string_view, 2> transport_names{"auto", "tcp"};

namespace cluster_keys {
constexpr bounds<std::int64_t> actors{1, most_actors};
constexpr integer_option worker_groups{"worker_groups", "Groups of workers that run on their own.",
                                       actors, 1};
constexpr integer_option server_groups{
    "server_groups",
    "Groups of servers that each hold a whole model. It must divide worker_groups.", actors, 1};
constexpr boolean_option share_parameters{
    "share_parameters", "Whether the groups on a node read one copy of the dense parameters.",
    false};
constexpr integer_option workers{
    "workers", "Workers in each group. By default enough for one on each node with that role.",
    actors, optional_key};
constexpr integer_option servers{"servers",
                                 "Servers in each group. By default enough for one on each node "
                                 "that only serves, or else as many as workers.",
                                 actors, optional_key};
constexpr integer_option threads_per_worker{
    "threads_per_worker", "Compute threads of each worker.", {1, most_threads}, 1};
constexpr choice_option exchange{"exchange",
                                 "How dense gradients are exchanged. By default allreduce with one "
                                 "group and as many servers as workers, else servers.",
                                 exchange_names, optional_key};
constexpr choice_option compute_precision{
    "compute_precision",
    "What training's matrix products round their factors to. bfloat16 needs a CPU that has it.",
    precision_names, "float32"};
constexpr choice_option wire_precision{
    "wire_precision", "What dense gradients are rounded to as they travel and are added.",
    precision_names, "float32"};
constexpr choice_option transport{
    "transport", "auto uses shared memory between nodes on one host; tcp never does.",
    transport_names, "auto"};
constexpr duration_option failure_timeout{"failure_timeout",
                                          "The silence after which a node is lost.",
                                          cluster_defaults::failure_timeout};
constexpr duration_option rejoin_timeout{
    "rejoin_timeout",
    "How long to wait for a lost node before moving its actors. By default 1.5s in a running job, "
    "and otherwise 30s.",
    optional_key};
constexpr duration_option start_timeout{
    "start_timeout", "How long to wait for all nodes at the start, and for a lost Tracker.",
    cluster_defaults::start_timeout};
constexpr duration_option step_timeout{
    "step_timeout", "The longest that one step may take, or writing a checkpoint or the model.",
    cluster_defaults::step_timeout};
constexpr integer_option max_restarts{
    "max_restarts",
    "How many failures may come without a new checkpoint between them.",
    {0, most_restarts},
    cluster_defaults::max_restarts};
constexpr path_option tls{"tls", "The folder that troupe certs made. By default TROUPE_TLS.",
                          optional_key};
constexpr boolean_option insecure{
    "insecure", "Permission to listen beyond loopback without TLS. TROUPE_INSECURE gives it too.",
    false};
constexpr deferred_option mesh{
    "mesh", "How a group's workers are arranged. By default on one data axis.", optional_key};
}  // namespace cluster_keys

std::uint32_t read_count(section& options, const integer_option& declared,
                         std::optional<std::int64_t> otherwise = {}) {
  return static_cast<std::uint32_t>(declared.read(options, otherwise));
}

void read_groups(section& options, cluster_spec& cluster) {
  cluster.worker_groups = read_count(options, cluster_keys::worker_groups);
  cluster.server_groups = read_count(options, cluster_keys::server_groups);
  if (cluster.worker_groups % cluster.server_groups != 0)
    throw options.refuse(
        cluster_keys::server_groups,
        fmt::format("{} does not divide cluster.worker_groups, which is {}; each server group must "
                    "serve the same number of worker groups",
                    cluster.server_groups, cluster.worker_groups));
  cluster.share_parameters = cluster_keys::share_parameters.read(options);
}

void check_actors(const section& options, const cluster_spec& cluster) {
  if (std::max(cluster.all_workers(), cluster.all_servers()) > most_actors)
    throw options.refuse(
        cluster_keys::worker_groups,
        fmt::format("the groups have {} workers and {} servers in all, and the most "
                    "of either is {}",
                    cluster.all_workers(), cluster.all_servers(), most_actors));
  if (cluster.share_parameters && cluster.worker_groups > 1 &&
      cluster.exchange == exchange_kind::allreduce)
    throw options.refuse(
        cluster_keys::share_parameters,
        R"(with allreduce each worker has a copy of its own; use exchange "servers")");
}

using settings_by_key = std::map<std::string, std::string>;

std::string dotted(std::string_view key) {
  return fmt::format("cluster.{}", key);
}

/// The defaults for a run that resumes, which are the values that it has had. A new run has none.
struct earlier_settings {
  std::optional<std::string_view> text(std::string_view key) const {
    const auto found = values.find(dotted(key));
    return found == values.end() ? std::nullopt : std::optional<std::string_view>(found->second);
  }

  std::optional<std::int64_t> count(std::string_view key) const {
    const std::string_view digits = text(key).value_or("");
    std::int64_t value = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return parsed.ec == std::errc{} ? std::optional{value} : std::nullopt;
  }

  /// Forgets `dependent` unless `key` still has its earlier value.
  void forget_if_changed(std::string_view key, std::int64_t value, std::string_view dependent) {
    if (count(key).value_or(value) != value)
      values.erase(dotted(dependent));
  }

  settings_by_key values;
};

void read_actors(section& options, cluster_spec& cluster, earlier_settings earlier) {
  std::int64_t working = 0;
  std::int64_t only_serving = 0;
  for (const auto& node : cluster.nodes) {
    if (node.works)
      ++working;
    else if (node.serves)
      ++only_serving;
  }
  earlier.forget_if_changed(cluster_keys::worker_groups, cluster.worker_groups,
                            cluster_keys::workers);
  earlier.forget_if_changed(cluster_keys::worker_groups, cluster.worker_groups,
                            cluster_keys::exchange);
  const std::int64_t one_a_node = (working + cluster.worker_groups - 1) / cluster.worker_groups;
  cluster.workers = read_count(options, cluster_keys::workers,
                               earlier.count(cluster_keys::workers).value_or(one_a_node));
  earlier.forget_if_changed(cluster_keys::workers, cluster.workers, cluster_keys::exchange);
  cluster.servers = read_count(
      options, cluster_keys::servers,
      only_serving > 0 ? (only_serving + cluster.server_groups - 1) / cluster.server_groups
                       : cluster.workers);
  cluster.threads_per_worker = read_count(options, cluster_keys::threads_per_worker,
                                          earlier.count(cluster_keys::threads_per_worker));
  const exchange_kind suited = cluster.servers == cluster.workers && cluster.worker_groups == 1
                                   ? exchange_kind::allreduce
                                   : exchange_kind::servers;
  cluster.exchange = cluster_keys::exchange.read_as<exchange_kind>(
      options, earlier.text(cluster_keys::exchange).value_or(to_string(suited)));
  cluster.compute_precision = cluster_keys::compute_precision.read_as<precision>(
      options, earlier.text(cluster_keys::compute_precision));
  cluster.wire_precision = cluster_keys::wire_precision.read_as<precision>(
      options, earlier.text(cluster_keys::wire_precision));
  check_actors(options, cluster);
}

}  // namespace

constinit const object_option cluster_option{
    "cluster",
    "The nodes, and the actors on them. It is no part of the job's identity.",
    {node_keys, cluster_keys::worker_groups, cluster_keys::server_groups, cluster_keys::workers,
     cluster_keys::servers, cluster_keys::threads_per_worker, cluster_keys::exchange,
     cluster_keys::share_parameters, cluster_keys::mesh, cluster_keys::compute_precision,
     cluster_keys::wire_precision, cluster_keys::transport, cluster_keys::failure_timeout,
     cluster_keys::rejoin_timeout, cluster_keys::start_timeout, cluster_keys::step_timeout,
     cluster_keys::max_restarts, cluster_keys::tls, cluster_keys::insecure},
    optional_key};

cluster_spec read_cluster(section options) {
  cluster_spec cluster{.nodes = read_nodes(options)};
  cluster.lists_nodes = names_nodes(options) || cluster.nodes.front().where.port != 0;
  read_groups(options, cluster);
  read_actors(options, cluster, {});
  cluster.transport = cluster_keys::transport.read_as<transport_kind>(options);
  cluster.failure_timeout = cluster_keys::failure_timeout.read(options);
  cluster.sets_rejoin_timeout = options.has(cluster_keys::rejoin_timeout);
  if (cluster.sets_rejoin_timeout)
    cluster.rejoin_timeout = cluster_keys::rejoin_timeout.read(options);
  cluster.start_timeout = cluster_keys::start_timeout.read(options);
  cluster.step_timeout = cluster_keys::step_timeout.read(options);
  cluster.max_restarts = read_count(options, cluster_keys::max_restarts);
  cluster.tls =
      options.has(cluster_keys::tls) ? cluster_keys::tls.read(options) : given_settings{}.tls();
  cluster.insecure = options.has(cluster_keys::insecure) ? cluster_keys::insecure.read(options)
                                                         : given_settings{}.insecure();
  cluster.mesh = options.child(cluster_keys::mesh);
  options.finish();
  cluster.options = std::move(options);
  return cluster;
}

settings_by_key arithmetic_settings(const cluster_spec& cluster) {
  return {
      {dotted(cluster_keys::workers), std::to_string(cluster.workers)},
      {dotted(cluster_keys::worker_groups), std::to_string(cluster.worker_groups)},
      {dotted(cluster_keys::threads_per_worker), std::to_string(cluster.threads_per_worker)},
      {dotted(cluster_keys::exchange), std::string(to_string(cluster.exchange))},
      {dotted(cluster_keys::compute_precision), std::string(to_string(cluster.compute_precision))},
      {dotted(cluster_keys::wire_precision), std::string(to_string(cluster.wire_precision))}};
}

void keep_arithmetic(cluster_spec& cluster, const settings_by_key& earlier) {
  read_actors(cluster.options, cluster, {earlier});
}

std::string_view to_string(exchange_kind value) {
  return exchange_names.at(static_cast<std::size_t>(value));
}

std::string_view to_string(transport_kind value) {
  return transport_names.at(static_cast<std::size_t>(value));
}

}  // namespace troupe::internal
