#include "learning/storage/working_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view working_prefix = "troupe-work-";

/// It appears once its folder is locked, and tells that folder from a user's of a like name.
constexpr const char* working_marker = "made-by-troupe";

void remove_abandoned_work(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
    if (!entry.path().filename().string().starts_with(working_prefix))
      continue;
    const file_descriptor folder(
        ::open(entry.path().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat facts {};
    if (::fstat(folder.number(), &facts) == 0 && facts.st_uid == ::geteuid() &&
        ::faccessat(folder.number(), working_marker, F_OK, 0) == 0 &&
        ::flock(folder.number(), LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace

working_folder::working_folder() : maker_(::getpid()) {
  const fs::path parent = fs::absolute(folder_for_temporaries());
  remove_abandoned_work(parent);
  std::string pattern = parent / fmt::format("{}XXXXXX", working_prefix);
  if (::mkdtemp(pattern.data()) == nullptr)
    throw failure("cannot make a working folder in {}: {}; set TMPDIR to a folder with room",
                  parent.string(), std::strerror(errno));
  path_ = pattern;
  lock_ = open_folder(path_);
  if (::flock(lock_.number(), LOCK_EX) == 0)
    const file_writer marker(path_ / working_marker);
}

void working_folder::remove() const {
  std::error_code ignored;
  if (::getpid() == maker_)
    fs::remove_all(path_, ignored);
}

}  // namespace troupe::internal
