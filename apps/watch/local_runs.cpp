#include "apps/watch/local_runs.hpp"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

/// Empty unless the process is a `troupe run`.
std::string out_argument(const fs::path& process) {
  std::ifstream words(process / "cmdline");
  std::string word;
  if (!std::getline(words, word, '\0') || !fs::path(word).filename().string().starts_with("troupe"))
    return {};
  if (!std::getline(words, word, '\0') || word != "run")
    return {};
  constexpr std::string_view joined = "--out=";
  while (std::getline(words, word, '\0')) {
    if (word.starts_with(joined))
      return word.substr(joined.size());
    if (word == "--out" && std::getline(words, word, '\0'))
      return word;
  }
  return {};
}

std::optional<fs::file_time_type> start_time(const fs::path& process) {
  std::string line;
  std::getline(std::ifstream(process / "stat"), line);
  // The second field is a name in brackets, which may hold anything.
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  constexpr int start_field = 22;
  std::string skipped;
  for (int field = 3; field < start_field; ++field)
    fields >> skipped;
  double ticks = 0;
  timespec up{};
  if (!(fields >> ticks) || ::clock_gettime(CLOCK_BOOTTIME, &up) != 0)
    return std::nullopt;
  const std::chrono::duration<double> age(static_cast<double>(up.tv_sec) +
                                          static_cast<double>(up.tv_nsec) / 1e9 -
                                          ticks / static_cast<double>(::sysconf(_SC_CLK_TCK)));
  return fs::file_time_type::clock::now() -
         std::chrono::duration_cast<fs::file_time_type::duration>(age);
}

}  // namespace

fs::path plain_path(const fs::path& folder) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(folder, ignored), ignored) / "";
}

std::vector<local_run> find_local_runs() {
  std::vector<local_run> runs;
  std::error_code problem;
  for (fs::directory_iterator entry("/proc", problem), end; entry != end;
       entry.increment(problem)) {
    const std::string number = entry->path().filename();
    if (number.find_first_not_of("0123456789") != std::string::npos)
      continue;
    const fs::path out = out_argument(*entry);
    if (out.empty())
      continue;
    std::error_code hidden;
    const fs::path working = fs::read_symlink(entry->path() / "cwd", hidden);
    const auto started = start_time(*entry);
    if (started && (!hidden || out.is_absolute()))
      runs.push_back({std::stoi(number), plain_path(working / out), *started});
  }
  return runs;
}

}  // namespace troupe::internal
