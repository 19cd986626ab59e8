#include "apps/launcher/process_tree.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace troupe::internal {

process_tree::process_tree() {
  std::error_code problem;
  for (std::filesystem::directory_iterator entry("/proc", problem), end; entry != end;
       entry.increment(problem)) {
    const pid_t process = std::atoi(entry->path().filename().c_str());
    std::string line;
    if (process <= 0 || !std::getline(std::ifstream(entry->path() / "stat"), line, '\0'))
      continue;
    // The program's name comes first, in brackets, and may hold any character.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent)
      by_parent_.insert({parent, {process, state == 'T'}});
  }
}

std::vector<process_tree::member> process_tree::descendants(pid_t ancestor) const {
  std::vector<member> found;
  for (std::size_t next = 0;; ancestor = found[next++].process) {
    const auto children = by_parent_.equal_range(ancestor);
    for (auto child = children.first; child != children.second; ++child)
      found.push_back(child->second);
    if (next == found.size())
      return found;
  }
}

}  // namespace troupe::internal
