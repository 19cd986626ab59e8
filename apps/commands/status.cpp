#include <fmt/core.h>

#include "apps/commands/commands.hpp"
#include "apps/watch/status_text.hpp"
#include "apps/watch/watcher.hpp"

namespace troupe::internal {

int status_command(const status_arguments& arguments) {
  const sighting seen = job_watcher(arguments.target).look();
  if (arguments.json)
    fmt::print("{}\n", seen.to_json());
  else
    print_status(seen);
  return seen.exit_status();
}

}  // namespace troupe::internal
