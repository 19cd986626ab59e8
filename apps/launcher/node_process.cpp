#include "apps/launcher/node_process.hpp"

#include <atomic>
#include <thread>

#include "actors/runtime/node_system.hpp"
#include "apps/launcher/exit_status.hpp"
#include "apps/launcher/stop_signals.hpp"
#include "config/shortage.hpp"
#include "library/job/running_node.hpp"

namespace troupe::internal {
namespace {

std::atomic<int> stop_signal = 0;

[[noreturn]] void relay_signals(sigset_t signals, node& home, bool launched) {
  stop_signals stops;
  for (;;) {
    int signal = 0;
    ::sigwait(&signals, &signal);
    if (signal == stop_job_signal) {
      if (launched)
        request_stop(home, true);
      continue;
    }
    if (stops.note(signal) && !launched)
      std::_Exit(stopped_by_signal + stops.first());
    if (stop_signal.exchange(stops.first()) != 0)
      continue;
    if (!launched)
      log_info("leaving at the next checkpoint; signal again to leave at once");
    request_stop(home, false);
  }
}

/// What it starts is never destroyed, as the header says.
running_node& start_node(const node_setup& setup, listener socket,
                         std::optional<telemetry_port> telemetry, sigset_t signals, bool launched) {
  try {
    static auto* const system = new node_system;
    static auto* const running = new running_node(system->actors(), system->loop(), setup,
                                                  std::move(socket), std::move(telemetry));
    std::thread(relay_signals, signals, std::ref(running->home()), launched).detach();
    return *running;
  } catch (const std::system_error& cause) {
    throw failure("node {} cannot start: {}", setup.node_name(), explained(cause).what());
  }
}

}  // namespace

int run_node_process(const node_setup& setup, listener socket,
                     std::optional<telemetry_port> telemetry, bool launched, bool* was_tracker) {
  set_log_node(setup.node_name());
  const sigset_t signals = block_stop_signals({stop_job_signal});
  running_node& running =
      start_node(setup, std::move(socket), std::move(telemetry), signals, launched);
  const node_outcome outcome = running.wait();
  if (was_tracker != nullptr)
    *was_tracker = running.home().tracker() == setup.index;
  running.dismiss_clients();
  running.stop_serving();
  if (launched && outcome.from_tracker && setup.index != tracker_node &&
      outcome.how != ending::stopped)
    return 0;
  switch (outcome.how) {
    case ending::finished:
      return 0;
    case ending::stopped:
      if (launched && stop_signal == 0 && !running.was_told_to_leave())
        return stopped_by_signal + stop_job_signal;
      return stopped_by_signal + (stop_signal != 0 ? stop_signal.load() : SIGTERM);
    case ending::failed:
      throw error(error_kind::failure, outcome.cause);
    case ending::refused:
      break;
  }
  throw error(error_kind::bad_input, outcome.cause);
}

}  // namespace troupe::internal
