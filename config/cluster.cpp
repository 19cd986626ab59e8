#include "config/cluster.hpp"

#include <algorithm>
#include <array>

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
               Kind fallback) {
  const auto name = options.choice(key, names, std::string(to_string(fallback)));
  return static_cast<Kind>(std::find(names.begin(), names.end(), name) - names.begin());
}

std::uint32_t read_count(section& options, std::string_view key, bounds<std::int64_t> allowed,
                         std::int64_t fallback) {
  return static_cast<std::uint32_t>(options.integer(key, allowed, fallback));
}

void read_actors(section& options, cluster_spec& cluster) {
  std::int64_t working = 0;
  std::int64_t only_serving = 0;
  for (const auto& node : cluster.nodes) {
    if (node.works)
      ++working;
    else if (node.serves)
      ++only_serving;
  }
  cluster.workers = read_count(options, "workers", {1, most_actors}, working);
  cluster.servers = read_count(options, "servers", {1, most_actors},
                               only_serving > 0 ? only_serving : cluster.workers);
  cluster.threads_per_worker =
      read_count(options, "threads_per_worker", {1, most_threads}, cluster.threads_per_worker);
  cluster.exchange = read_kind(
      options, "exchange", exchange_names,
      cluster.servers == cluster.workers ? exchange_kind::allreduce : exchange_kind::servers);
}

}  // namespace

cluster_spec read_cluster(section options) {
  cluster_spec cluster{.nodes = read_nodes(options)};
  read_actors(options, cluster);
  cluster.transport = read_kind(options, "transport", transport_names, cluster.transport);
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
  return cluster;
}

std::string_view to_string(exchange_kind value) {
  return exchange_names.at(static_cast<std::size_t>(value));
}

std::string_view to_string(transport_kind value) {
  return transport_names.at(static_cast<std::size_t>(value));
}

}  // namespace troupe::internal
