#include "config/cluster.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "config/given_settings.hpp"
#include "config/nodes.hpp"

namespace troupe::internal {
namespace {

constexpr std::int64_t most_actors = 4096;
constexpr std::int64_t most_threads = 1024;
constexpr std::int64_t most_restarts = 1'000'000;

// In the order of their enumerations.
constexpr std::array<std::string_view, 2> exchange_names{"allreduce", "servers"};
constexpr std::array<std::string_view, 2> transport_names{"auto", "tcp"};

template <class Kind>
Kind read_kind(section& options, std::string_view key, std::span<const std::string_view> names,
               std::string_view fallback) {
  const auto name = options.choice(key, names, std::string(fallback));
  return static_cast<Kind>(std::find(names.begin(), names.end(), name) - names.begin());
}

std::uint32_t read_count(section& options, std::string_view key, bounds<std::int64_t> allowed,
                         std::int64_t fallback) {
  return static_cast<std::uint32_t>(options.integer(key, allowed, fallback));
}

void read_groups(section& options, cluster_spec& cluster) {
  cluster.worker_groups = read_count(options, "worker_groups", {1, most_actors}, 1);
  cluster.server_groups = read_count(options, "server_groups", {1, most_actors}, 1);
  if (cluster.worker_groups % cluster.server_groups != 0)
    throw options.refuse(
        "server_groups",
        fmt::format("{} does not divide cluster.worker_groups, which is {}; each server group must "
                    "serve the same number of worker groups",
                    cluster.server_groups, cluster.worker_groups));
  cluster.share_parameters = options.boolean("share_parameters", false);
}

void check_actors(const section& options, const cluster_spec& cluster) {
  if (std::max(cluster.all_workers(), cluster.all_servers()) > most_actors)
    throw options.refuse(
        "worker_groups",
        fmt::format("the groups have {} workers and {} servers in all, and the most "
                    "of either is {}",
                    cluster.all_workers(), cluster.all_servers(), most_actors));
  if (cluster.share_parameters && cluster.worker_groups > 1 &&
      cluster.exchange == exchange_kind::allreduce)
    throw options.refuse(
        "share_parameters",
        R"(on the ring each worker has a copy of its own; use exchange "servers")");
}

using settings_by_key = std::map<std::string, std::string>;

/// The defaults for a run that resumes, which are the values that it has had. For a new run it is
/// empty, and each lookup gives its `fallback`.
struct earlier_settings {
  std::string text(std::string_view key, std::string_view fallback) const {
    const auto found = values.find(fmt::format("cluster.{}", key));
    return found == values.end() ? std::string(fallback) : found->second;
  }

  std::int64_t count(std::string_view key, std::int64_t fallback) const {
    const std::string digits = text(key, "");
    std::from_chars(digits.data(), digits.data() + digits.size(), fallback);
    return fallback;
  }

  /// Forgets `dependent` unless `key` still has its earlier value.
  void forget_if_changed(std::string_view key, std::int64_t value, std::string_view dependent) {
    if (count(key, value) != value)
      values.erase(fmt::format("cluster.{}", dependent));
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
  earlier.forget_if_changed("worker_groups", cluster.worker_groups, "workers");
  earlier.forget_if_changed("worker_groups", cluster.worker_groups, "exchange");
  cluster.workers = read_count(
      options, "workers", {1, most_actors},
      earlier.count("workers", (working + cluster.worker_groups - 1) / cluster.worker_groups));
  earlier.forget_if_changed("workers", cluster.workers, "exchange");
  cluster.servers = read_count(
      options, "servers", {1, most_actors},
      only_serving > 0 ? (only_serving + cluster.server_groups - 1) / cluster.server_groups
                       : cluster.workers);
  cluster.threads_per_worker =
      read_count(options, "threads_per_worker", {1, most_threads},
                 earlier.count("threads_per_worker", cluster.threads_per_worker));
  const exchange_kind suited = cluster.servers == cluster.workers && cluster.worker_groups == 1
                                   ? exchange_kind::allreduce
                                   : exchange_kind::servers;
  cluster.exchange = read_kind<exchange_kind>(options, "exchange", exchange_names,
                                              earlier.text("exchange", to_string(suited)));
  for (const auto& [key, value] : {std::pair{"compute_precision", &cluster.compute_precision},
                                   std::pair{"wire_precision", &cluster.wire_precision}})
    *value =
        read_kind<precision>(options, key, precision_names, earlier.text(key, to_string(*value)));
  check_actors(options, cluster);
}

}  // namespace

cluster_spec read_cluster(section options) {
  cluster_spec cluster{.nodes = read_nodes(options)};
  read_groups(options, cluster);
  read_actors(options, cluster, {});
  cluster.transport = read_kind<transport_kind>(options, "transport", transport_names,
                                                to_string(cluster.transport));
  cluster.failure_timeout = options.time("failure_timeout", cluster.failure_timeout);
  cluster.rejoin_timeout = options.time("rejoin_timeout", cluster.rejoin_timeout);
  cluster.start_timeout = options.time("start_timeout", cluster.start_timeout);
  cluster.step_timeout = options.time("step_timeout", cluster.step_timeout);
  cluster.max_restarts =
      read_count(options, "max_restarts", {0, most_restarts}, cluster.max_restarts);
  cluster.tls = options.has("tls") ? options.file("tls") : given_settings{}.tls();
  cluster.insecure =
      options.has("insecure") ? options.boolean("insecure") : given_settings{}.insecure();
  cluster.mesh = options.child("mesh");
  options.finish();
  cluster.options = std::move(options);
  return cluster;
}

settings_by_key arithmetic_settings(const cluster_spec& cluster) {
  return {{"cluster.workers", std::to_string(cluster.workers)},
          {"cluster.worker_groups", std::to_string(cluster.worker_groups)},
          {"cluster.threads_per_worker", std::to_string(cluster.threads_per_worker)},
          {"cluster.exchange", std::string(to_string(cluster.exchange))},
          {"cluster.compute_precision", std::string(to_string(cluster.compute_precision))},
          {"cluster.wire_precision", std::string(to_string(cluster.wire_precision))}};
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
