#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <troupe/error.hpp>

namespace troupe {

/// How a rank finds its world, and how its calls behave. docs/collectives.md names the variable and
/// the argument behind each.
struct communicator_options {
  /// Reads the environment, and then the `key=value` arguments that are settings; it leaves others
  /// alone. A malformed setting, or a launcher that is half configured, is refused by name.
  static communicator_options from_environment(int argc = 0, const char* const* argv = nullptr);

  /// `HOST:PORT`. Without one, the process is rank 0 of 1.
  std::string tracker;
  /// Whether rank 0 runs the Tracker at that address, which needs `rank` and `size`. Otherwise
  /// `troupe launch` or `troupe tracker` does.
  bool rank_0_hosts_tracker = false;
  /// Without one, the Tracker ranks by host and then by task id.
  std::optional<int> rank;
  /// If given, a Tracker with another count of ranks refuses this one.
  std::optional<int> size;
  /// A process that comes back under a known id regains its rank.
  std::string task_id;
  /// How often this rank has been restarted.
  int attempt = 0;

  /// Where other ranks reach this one. By default, its address on the route to the Tracker.
  std::string host;
  /// The launcher says that some ranks are on other machines, so loopback addresses are refused.
  bool several_hosts = false;
  /// The folder that `troupe certs` made.
  std::filesystem::path tls;
  /// Permits listening beyond loopback without TLS, and admits whoever reaches the port.
  bool insecure = false;
  /// Whether ranks on one host may pass data through shared memory.
  bool shared_memory = true;
  /// Where a Tracker in this process keeps checkpoints. Without it, they stay in its memory.
  std::filesystem::path out;

  /// How often to dial the Tracker. By default, until `start_timeout`.
  std::optional<int> connect_attempts;
  /// How long all ranks may take to join, or to join again.
  std::chrono::milliseconds start_timeout = std::chrono::minutes(10);
  /// The deadline of a call.
  std::chrono::milliseconds call_timeout = std::chrono::minutes(30);
  /// A rank that is frozen or cut off is reported within this time.
  std::chrono::milliseconds failure_timeout = std::chrono::seconds(10);

  /// The ring is used above this many elements. By default, the choice goes by bytes. All ranks
  /// must agree on this and the next two.
  std::optional<std::uint64_t> ring_above_count;
  std::uint64_t chunk_bytes = std::uint64_t{512} << 10U;
  /// Bounds the memory that a communicator's calls take beyond their callers' buffers.
  std::uint64_t bytes_in_flight = std::uint64_t{16} << 20U;

  /// Names what the program computes. Checkpoints in `out` are resumed only if rank 0 gives the
  /// name that they were made under. By default, the program's own name and its arguments.
  std::string identity;

  /// For errors, which name a setting as the user did. `from_environment` fills it in: a program
  /// that was given `rabit_timeout_sec` has that name under `TROUPE_CALL_TIMEOUT`.
  std::map<std::string, std::string> given_names;
};

}  // namespace troupe
