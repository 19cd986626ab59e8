#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "apps/commands/command.hpp"
#include "apps/launcher/exit_status.hpp"
#include "config/part.hpp"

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
  return exit_status_of([&] { return run_command_line(all_commands(), {argv, argv + argc}); });
}
