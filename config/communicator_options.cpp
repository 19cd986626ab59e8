#include "include/troupe/communicator_options.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "config/error.hpp"
#include "config/names.hpp"
#include "config/paths.hpp"
#include "config/rank_settings.hpp"
#include "config/setting_names.hpp"
#include "config/units.hpp"

namespace troupe {
namespace internal {
namespace {

constexpr auto rabit_names = std::to_array<std::string_view>(
    {"rabit_tracker_uri", "rabit_tracker_port", "rabit_task_id", "rabit_num_trial",
     "rabit_world_size", "rabit_hadoop_mode", "rabit_timeout", "rabit_timeout_sec",
     "rabit_reduce_ring_mincount", "rabit_tree_reduce_minsize", "rabit_reduce_buffer",
     "rabit_enable_tcp_no_delay",
     // These tune parts of Rabit that have no counterpart here, and are accepted without effect.
     "rabit_global_replica", "rabit_local_replica", "rabit_bootstrap_cache", "rabit_debug"});

void refuse_unknown_rabit_arguments(const given_settings& given) {
  for (const given_setting& argument : given.arguments()) {
    if (argument.name.starts_with("rabit_") &&
        std::find(rabit_names.begin(), rabit_names.end(), argument.name) == rabit_names.end())
      throw bad_input("{}: no such setting; {}", excerpt(argument.name),
                      suggest_name(argument.name, rabit_names));
  }
}

std::chrono::milliseconds as_timeout(const given_setting& value) {
  const duration timeout = parse_duration(value.text, value.name);
  if (timeout.count() == 0)
    throw bad_input("{}: must be longer than {}", value.name, value.text);
  return std::chrono::ceil<std::chrono::milliseconds>(timeout);
}

/// A setting under Troupe's name or Rabit's. It notes which of them the user gave.
std::optional<given_setting> find_either(const given_settings& given, const char* own_name,
                                         const char* rabit_name, communicator_options& options) {
  const auto found = given.find({own_name, rabit_name});
  if (found)
    options.given_names[own_name] = found->name;
  return found;
}

void read_waits(const given_settings& given, communicator_options& options) {
  constexpr int seconds_in_a_year = 365 * 24 * 3600;
  // Rabit dials once when it is told 0.
  if (const auto count =
          find_either(given, setting::connect_attempts, "DMLC_WORKER_CONNECT_RETRY", options))
    options.connect_attempts = std::max(1, count->as_integer(0, std::numeric_limits<int>::max()));
  if (const auto timeout = find_either(given, setting::call_timeout, "rabit_timeout_sec", options))
    options.call_timeout = timeout->name == "rabit_timeout_sec"
                               ? std::chrono::seconds(timeout->as_integer(1, seconds_in_a_year))
                               : as_timeout(*timeout);
  if (const auto timeout = given.find({"TROUPE_START_TIMEOUT"}))
    options.start_timeout = as_timeout(*timeout);
  if (const auto timeout = given.find({"TROUPE_FAILURE_TIMEOUT"}))
    options.failure_timeout = as_timeout(*timeout);
}

void read_traffic(const given_settings& given, communicator_options& options) {
  options.tls = given.tls();
  options.insecure = given.insecure();
  if (const auto transport = given.find({"TROUPE_TRANSPORT"})) {
    if (transport->text != "auto" && transport->text != "tcp")
      throw bad_input("{}: expected auto or tcp, found \"{}\"", transport->name,
                      excerpt(transport->text));
    options.shared_memory = transport->text == "auto";
  }
  if (const auto count =
          find_either(given, setting::ring_above_count, "rabit_reduce_ring_mincount", options))
    options.ring_above_count = count->text == "0" ? 0 : parse_size(count->text, count->name);
  if (const auto size =
          find_either(given, setting::chunk_bytes, "rabit_tree_reduce_minsize", options))
    options.chunk_bytes = parse_size(size->text, size->name);
  if (const auto size =
          find_either(given, setting::bytes_in_flight, "rabit_reduce_buffer", options))
    options.bytes_in_flight = parse_size(size->text, size->name);
}

}  // namespace

communicator_options options_without_rank(const given_settings& given) {
  communicator_options options;
  read_waits(given, options);
  read_traffic(given, options);
  if (const auto folder = given.find({"TROUPE_OUT"}))
    options.out = absolute_path(folder->text);
  if (const auto identity = given.find({"TROUPE_IDENTITY"}))
    options.identity = identity->text;
  // Both are always on, but a malformed value is still refused.
  for (const std::string_view name : {"rabit_timeout", "rabit_enable_tcp_no_delay"}) {
    if (const auto flag = given.find({name}))
      flag->as_boolean();
  }
  return options;
}

}  // namespace internal

communicator_options communicator_options::from_environment(int argc, const char* const* argv) {
  const internal::given_settings given(argc, argv);
  internal::refuse_unknown_rabit_arguments(given);
  communicator_options options = internal::options_without_rank(given);
  internal::read_rank_settings(given, options);
  return options;
}

}  // namespace troupe
