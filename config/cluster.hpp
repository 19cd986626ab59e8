#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "config/address.hpp"
#include "config/precision.hpp"
#include "config/section.hpp"

namespace troupe::internal {

/// How dense gradients get to their Servers.
enum class exchange_kind { allreduce, servers };

/// Whether nodes on one host may pass tensors through shared memory.
enum class transport_kind { automatic, tcp };

struct node_spec {
  std::string name;
  /// Where the others reach this node. The first node's is the Tracker's address.
  address where;
  bool works = true;
  bool serves = true;
};

struct object_option;

/// The key `cluster`, with all of its own.
extern const object_option cluster_option;

/// Those of the job file, which also hold for a cluster that is made in code.
namespace cluster_defaults {
inline constexpr duration failure_timeout = std::chrono::seconds(10);
inline constexpr duration rejoin_timeout = std::chrono::seconds(30);
inline constexpr duration start_timeout = std::chrono::minutes(10);
inline constexpr duration step_timeout = std::chrono::minutes(30);
inline constexpr std::uint32_t max_restarts = 10;
}  // namespace cluster_defaults

/// The `cluster` section, with every default filled in.
struct cluster_spec {
  /// Never empty. The first is the first to host the Tracker.
  std::vector<node_spec> nodes;
  /// In each group.
  std::uint32_t workers = 1;
  std::uint32_t servers = 1;
  std::uint32_t threads_per_worker = 1;
  exchange_kind exchange = exchange_kind::allreduce;
  transport_kind transport = transport_kind::automatic;
  duration failure_timeout = cluster_defaults::failure_timeout;
  duration rejoin_timeout = cluster_defaults::rejoin_timeout;
  duration start_timeout = cluster_defaults::start_timeout;
  duration step_timeout = cluster_defaults::step_timeout;
  std::uint32_t max_restarts = cluster_defaults::max_restarts;
  /// The folder that `troupe certs` made, or empty for plain links.
  std::filesystem::path tls;
  bool insecure = false;
  /// The plan reads it.
  section mesh;
  std::uint32_t worker_groups = 1;
  /// It divides `worker_groups`.
  std::uint32_t server_groups = 1;
  /// The groups on a node that use the same Servers all read its newest copy of the parameters.
  bool share_parameters = false;
  /// Of the factors of training's products, and of dense gradients as they travel.
  precision compute_precision = precision::float32;
  precision wire_precision = precision::float32;
  /// The section itself, which tells what the user has set.
  section options;
  /// Otherwise the job names no node, and may run on joiners alone.
  bool lists_nodes = true;
  /// Otherwise a running job waits far less than `rejoin_timeout` for a node that it has lost.
  bool sets_rejoin_timeout = true;

  std::uint32_t all_workers() const { return workers * worker_groups; }
  std::uint32_t all_servers() const { return servers * server_groups; }
  std::uint32_t server_group_of(std::uint32_t worker_group) const {
    return worker_group / (worker_groups / server_groups);
  }
};

/// Reads and finishes `options`. `TROUPE_TRACKER`, `TROUPE_TLS` and `TROUPE_INSECURE` stand in for
/// the keys that it lacks.
cluster_spec read_cluster(section options);

/// The settings that decide a model's bits, by their dotted keys.
std::map<std::string, std::string> arithmetic_settings(const cluster_spec& cluster);

/// For a run that resumes: those that the user has not set take their `earlier` values in place of
/// defaults. The defaults that follow from a setting which the user has changed still do.
void keep_arithmetic(cluster_spec& cluster, const std::map<std::string, std::string>& earlier);

/// The names that the job file uses.
std::string_view to_string(exchange_kind value);
std::string_view to_string(transport_kind value);

}  // namespace troupe::internal
