#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/stop_signals.hpp"
#include "library/ranks/tracker_host.hpp"
#include "library/ranks/world_folder.hpp"

namespace troupe::internal {
namespace {

/// Where Rabit's ranks look for their tracker unless they are told.
constexpr std::uint16_t usual_tracker_port = 9000;

struct tracker_arguments {
  world_arguments world;
  std::string listen = fmt::format("127.0.0.1:{}", usual_tracker_port);
};

address listening_address(const std::string& text) {
  address where = parse_address(text, "--listen");
  // An absent port reads as 0 too, which here asks for a free one.
  const auto colon = text.rfind(':');
  const bool has_port =
      colon != std::string::npos && (colon == text.find(':') || text[colon - 1] == ']');
  if (!has_port)
    where.port = usual_tracker_port;
  return where;
}

void print_address(const address& where) {
  std::array<char, HOST_NAME_MAX + 1> machine{};
  ::gethostname(machine.data(), HOST_NAME_MAX);
  fmt::print("DMLC_TRACKER_URI={}\nDMLC_TRACKER_PORT={}\n",
             is_wildcard(where.host) ? machine.data() : where.host, where.port);
  if (std::fflush(stdout) != 0)
    throw failure("cannot write to standard output: {}", std::strerror(errno));
}

/// Returns the signal that came first, or 0.
int await_outcome(const tracker_host& host, const sigset_t& signals) {
  const auto outcome = host.outcome();
  while (outcome.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    const timespec no_wait{};
    if (const int signal = ::sigtimedwait(&signals, nullptr, &no_wait); signal > 0)
      return signal;
  }
  return 0;
}

int host_tracker(const tracker_arguments& arguments) {
  const communicator_options options = arguments.world.tracker_options();
  address where = listening_address(arguments.listen);
  listener socket = open_world_port(where, options);
  where.port = socket.bound().port;
  const world_secret secret(options);
  std::optional<run_lock> lock;
  if (!options.out.empty())
    lock = lock_world_folder(options.out, arguments.world.ranks, arguments.world.fresh);
  const sigset_t signals = block_stop_signals();
  // First, since a rank that knows the port may print as soon as the Tracker runs.
  print_address(where);
  tracker_host host(options, std::move(socket), secret);

  const int signal = await_outcome(host, signals);
  // After a failure, the lock puts back what `--fresh` has set aside.
  if (lock && (signal != 0 || host.outcome().get().how == ending::finished))
    discard_replaced_run(options.out);
  if (signal != 0) {
    // With checkpoints on disk, the ranks can wait for another Tracker to take over.
    if (options.out.empty()) {
      host.fail(fmt::format("the Tracker was stopped by signal {}", signal));
      host.outcome().wait_for(std::chrono::seconds(2));
    }
    return stopped_by_signal + signal;
  }
  const message::shut_down outcome = host.outcome().get();
  if (outcome.how == ending::finished)
    return 0;
  throw error(outcome.how == ending::refused ? error_kind::bad_input : error_kind::failure,
              outcome.cause);
}

void declare_tracker(command_parser& parser) {
  tracker_arguments& arguments = parser.runs(host_tracker);
  arguments.world.declare(parser);
  parser.text("--listen", "HOST[:PORT]", arguments.listen,
              fmt::format("Where it listens; port 0 takes a free one ({})", arguments.listen));
}

}  // namespace

command_type tracker_command() {
  return {"tracker", "Run a Tracker alone, for ranks that something else starts", declare_tracker};
}

}  // namespace troupe::internal
