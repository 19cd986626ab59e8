#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/world_launcher.hpp"
#include "config/error.hpp"

namespace troupe::internal {
namespace {

struct launch_arguments {
  world_arguments world;
  int max_restarts = 10;
  /// Its name, and then its arguments.
  std::vector<std::string> program;
  std::vector<std::string> unknown;
};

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

int launch_program(const launch_arguments& arguments) {
  if (!arguments.unknown.empty())
    throw bad_input("launch has no option \"{}\"; the program and its arguments go after --",
                    arguments.unknown.front());
  if (arguments.program.empty())
    throw bad_input("launch needs a program, as in: troupe launch -n 4 -- ./program");
  require_executable(arguments.program.front());
  return launch_world({arguments.world.tracker_options(), arguments.world.fresh,
                       static_cast<std::uint32_t>(arguments.max_restarts),
                       [&arguments] { return execute(arguments.program); }});
}

void declare_launch(command_parser& parser) {
  launch_arguments& arguments = parser.runs(launch_program);
  arguments.world.declare(parser);
  parser.count("--max-restarts", 0, 1'000'000, arguments.max_restarts,
               fmt::format("How many deaths to recover from without a new checkpoint ({})",
                           arguments.max_restarts));
  parser.words_after_dashes(arguments.program, arguments.unknown);
  parser.footer(
      "The program and its arguments follow --, as in: troupe launch -n 4 -- ./kmeans 50");
}

}  // namespace

command_type launch_command() {
  return {"launch", "Run N ranks of a program that uses the library, and restart those that die",
          declare_launch};
}

}  // namespace troupe::internal
