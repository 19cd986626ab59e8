#include "learning/data/arrow/reader_pool.hpp"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace troupe::internal {
namespace {

constexpr std::size_t most_idle_readers = 16;

struct idle_readers {
  std::mutex guard;
  std::vector<std::unique_ptr<reader_process>> readers;
};

/// Never destroyed, since threads may outlast `main`. The readers end with this process.
idle_readers& the_idle_readers() {
  static auto* const idle = new idle_readers;
  return *idle;
}

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

/// The shared library that holds this code, or else the program.
std::filesystem::path own_object() {
  Dl_info object{};
  return ::dladdr(&most_idle_readers, &object) == 0 ? "" : object.dli_fname;
}

}  // namespace

std::optional<std::filesystem::path> find_arrow_reader() {
  namespace fs = std::filesystem;
  if (const std::string named = variable_or("TROUPE_ARROW_READER", ""); !named.empty())
    return ::access(named.c_str(), F_OK) == 0 ? std::optional<fs::path>(named) : std::nullopt;

  std::error_code ignored;
  std::vector<fs::path> folders{fs::read_symlink("/proc/self/exe", ignored).parent_path(),
                                TROUPE_PROGRAM_FOLDER};
  // The Python package has its own, which is of the library's version.
  if (const fs::path object = own_object(); object.filename() == "libtroupe.so")
    folders.insert(folders.begin(), object.parent_path() / "bin");
  const std::string search_path = variable_or("PATH", "");
  for (const absl::string_view folder : absl::StrSplit(search_path, ':'))
    folders.emplace_back(std::string(folder));
  const std::string cache = variable_or("XDG_CACHE_HOME", variable_or("HOME", "~") + "/.cache");
  folders.push_back(fs::path(variable_or("TROUPE_ARROW_PREFIX", cache + "/troupe/arrow")) / "bin");
  for (const fs::path& folder : folders) {
    // A relative one would run whatever lies among the user's data.
    if (folder.is_absolute() && ::access((folder / "troupe-arrow-reader").c_str(), X_OK) == 0)
      return folder / "troupe-arrow-reader";
  }
  return std::nullopt;
}

std::unique_ptr<reader_process> take_idle_reader() {
  idle_readers& idle = the_idle_readers();
  const std::lock_guard lock(idle.guard);
  std::erase_if(idle.readers, [](const auto& reader) { return !reader->is_own(); });
  if (idle.readers.empty())
    return nullptr;
  auto reader = std::move(idle.readers.back());
  idle.readers.pop_back();
  return reader;
}

void keep_idle_reader(std::unique_ptr<reader_process> reader) {
  if (!reader->is_own())
    return;
  try {
    reader->send(arrow_protocol::frame_kind::close, {});
  } catch (const error&) {
    // It has died since its last answer, which was whole.
    return;
  }
  idle_readers& idle = the_idle_readers();
  const std::lock_guard lock(idle.guard);
  if (idle.readers.size() < most_idle_readers)
    idle.readers.push_back(std::move(reader));
}

}  // namespace troupe::internal
