#include <fmt/core.h>

#include "apps/commands/shared_arguments.hpp"
#include "apps/watch/job_watcher.hpp"
#include "apps/watch/status_text.hpp"

namespace troupe::internal {
namespace {

struct status_arguments {
  watch_arguments job;
  bool json = false;
};

int show_status(const status_arguments& arguments) {
  const job_status seen = job_watcher(arguments.job.target).poll();
  if (arguments.json)
    fmt::print("{}\n", seen.to_json());
  else
    print_status(seen);
  return seen.exit_status();
}

void declare_status(command_parser& parser) {
  status_arguments& arguments = parser.runs(show_status);
  arguments.job.declare(parser);
  parser.flag("--json", arguments.json, "Prints all figures as JSON");
}

}  // namespace

command_type status_command() {
  return {"status", "Say how a job is doing and what holds it up, with every node, actor and link",
          declare_status};
}

}  // namespace troupe::internal
