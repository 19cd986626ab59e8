#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "apps/commands/commands.hpp"
#include "apps/commands/world_options.hpp"
#include "apps/launcher/world_launcher.hpp"
#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// 0 if `file` looks executable, and otherwise the error's number.
int obstacle_to_executing(const std::filesystem::path& file) {
  std::error_code ignored;
  if (std::filesystem::is_directory(file, ignored))
    return EISDIR;
  return ::access(file.c_str(), X_OK) == 0 ? 0 : errno;
}

/// A mistyped name is then reported once, and not by every rank.
void require_executable(const std::string& program) {
  if (program.find('/') != std::string::npos) {
    if (const int obstacle = obstacle_to_executing(program))
      throw bad_input("cannot execute {}: {}", program, std::strerror(obstacle));
    return;
  }
  const char* const path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "/bin:/usr/bin") + ':');
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (obstacle_to_executing(std::filesystem::path(folder) / program) == 0)
      return;
  }
  throw bad_input(
      "cannot execute \"{0}\": it is not in PATH; for a file in this folder, write ./{0}", program);
}

int execute(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  ::execvp(pointers.front(), pointers.data());
  throw bad_input("cannot execute {}: {}", words.front(),
                  errno == ENOENT ? "its interpreter is missing" : std::strerror(errno));
}

}  // namespace

int launch_command(const launch_arguments& arguments) {
  require_executable(arguments.program.front());
  return launch_world({tracker_options(arguments.world), arguments.world.fresh,
                       arguments.max_restarts,
                       [&arguments] { return execute(arguments.program); }});
}

}  // namespace troupe::internal
