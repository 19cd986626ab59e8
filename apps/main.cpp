#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string>
#include <vector>

#include "actors/runtime/log.hpp"
#include "apps/commands/command.hpp"
#include "apps/launcher/exit_status.hpp"
#include "config/part.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {

/// In the order of the help.
std::vector<command_type> all_commands() {
  std::vector<command_type> commands;
  TROUPE_ADD_PART(commands, init_command);
  TROUPE_ADD_PART(commands, run_command);
  TROUPE_ADD_PART(commands, check_command);
  TROUPE_ADD_PART(commands, data_command);
  TROUPE_ADD_PART(commands, predict_command);
  TROUPE_ADD_PART(commands, eval_command);
  TROUPE_ADD_PART(commands, recommend_command);
  TROUPE_ADD_PART(commands, embed_command);
  TROUPE_ADD_PART(commands, serve_command);
  TROUPE_ADD_PART(commands, export_command);
  TROUPE_ADD_PART(commands, status_command);
  TROUPE_ADD_PART(commands, top_command);
  TROUPE_ADD_PART(commands, launch_command);
  TROUPE_ADD_PART(commands, tracker_command);
  TROUPE_ADD_PART(commands, bench_command);
  TROUPE_ADD_PART(commands, certs_command);
  TROUPE_ADD_PART(commands, schema_command);
  return commands;
}

/// A command outwaits a store's short outage, and says once for each outage that it does.
static patience patience_of_commands() {
  return {.on_trouble = [](const std::string& cause) {
    static std::atomic<bool> is_waiting = false;
    if (!is_waiting.exchange(!cause.empty()) && !cause.empty())
      log_warning("waiting for the store: {}", cause);
  }};
}

}  // namespace troupe::internal

int main(int argc, char** argv) {
  using namespace troupe::internal;
  // A file or socket that took the number of a closed standard stream would receive the log.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDWR);
  }
  // A closed pipe or a file size limit is then an error to report, and not a silent death.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  set_path_patience(patience_of_commands());
  return exit_status_of([&] { return run_command_line(all_commands(), {argv, argv + argc}); });
}
