#include "config/option_checks.hpp"

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

void check_place(const communicator_options& options) {
  const int size = options.size.value_or(largest_world_size);
  if (size < 1 || size > largest_world_size)
    throw bad_input("communicator_options.size: {} is not from 1 to {}", size, largest_world_size);
  if (options.rank && (*options.rank < 0 || *options.rank >= size))
    throw bad_input("communicator_options.rank: {} is not from 0 to {}, the ranks of a world of {}",
                    *options.rank, size - 1, size);
  if (options.rank_0_hosts_tracker && (!options.rank || !options.size || options.tracker.empty()))
    throw bad_input("communicator_options.rank_0_hosts_tracker needs {} too; set it",
                    !options.rank ? "rank" : (!options.size ? "size" : "tracker"));
  if (!options.tracker.empty())
    parse_tracker_address(options.tracker, "communicator_options.tracker");
  else if (options.size > 1 || options.rank > 0)
    throw bad_input("communicator_options.tracker is empty, but {} is {}; set it to HOST:PORT",
                    options.size ? "size" : "rank", options.size ? size : *options.rank);
  if (!options.host.empty())
    parse_own_host(options.host, "communicator_options.host");
  if (!options.task_id.empty() && !is_printable(options.task_id))
    throw bad_input("communicator_options.task_id: \"{}\" must hold no control character",
                    excerpt(options.task_id));
}

void check_timeout(std::string_view field, std::chrono::milliseconds timeout) {
  // A longer one could overflow when it is added to a clock's reading.
  if (timeout.count() <= 0 || timeout > std::chrono::days(365))
    throw bad_input("communicator_options.{}: {}ms is not from 1ms to a year", field,
                    timeout.count());
}

template <class Number>
void check_least(std::string_view field, Number value, Number least) {
  if (value < least)
    throw bad_input("communicator_options.{}: {} must be at least {}", field, value, least);
}

}  // namespace

void check_options(const communicator_options& options) {
  check_place(options);
  check_timeout("start_timeout", options.start_timeout);
  check_timeout("call_timeout", options.call_timeout);
  check_timeout("failure_timeout", options.failure_timeout);
  check_least("attempt", options.attempt, 0);
  check_least("connect_attempts", options.connect_attempts.value_or(1), 1);
  check_least("chunk_bytes", options.chunk_bytes, std::uint64_t{1});
  check_least("bytes_in_flight", options.bytes_in_flight, std::uint64_t{1});
}

address parse_tracker_address(std::string_view text, std::string_view setting) {
  address where = parse_address(text, setting);
  if (where.port == 0 || is_wildcard(where.host))
    throw bad_input("{}: \"{}\" must be a host and a port that all ranks can dial, as HOST:PORT",
                    setting, text);
  return where;
}

std::string parse_own_host(std::string_view text, std::string_view setting) {
  const address where = parse_address(text, setting);
  if (where.port != 0 || is_wildcard(where.host))
    throw bad_input("{}: \"{}\" must be a host that others can dial, without a port", setting,
                    text);
  return where.host;
}

}  // namespace troupe::internal
