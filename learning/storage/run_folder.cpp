#include "learning/storage/run_folder.hpp"

#include <fcntl.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include "config/error.hpp"
#include "learning/base/unique_id.hpp"
#include "learning/storage/run_claim.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;
using run_files::job_results;

constexpr const char* label_name = run_files::label;
constexpr const char* lock_name = run_files::lock;

void refuse_foreign_files(const fs::path& folder) {
  std::vector<const char*> names(job_results.begin(), job_results.end());
  names.insert(names.end(), {run_files::checkpoints, run_files::generations});
  for (const char* name : names) {
    // The label is written first, so checking for it last cannot race with a starting run.
    if (fs::exists(folder / name) && !fs::exists(folder / label_name))
      throw bad_input("{} holds {} but no {}, so it is not a run's folder; choose another --out",
                      folder.string(), name, label_name);
  }
  // A label that cannot be read is ours to replace only if a run has been here.
  if (!fs::exists(folder / run_files::generations))
    read_run_label(folder);
}

/// The kind of the labelled run that one of `next` kind is about to replace.
run_kind kind_to_replace(const fs::path& folder, run_kind next) {
  run_kind earlier = next;
  try {
    earlier = kind_of(read_run_label(folder).value().identity);
  } catch (const error&) {
    return next;
  }
  for (const char* name : job_results) {
    if (earlier == run_kind::program && next == run_kind::job && fs::exists(folder / name))
      throw bad_input(
          "{} holds a program's own {}, which a job would replace; choose another --out",
          folder.string(), name);
  }
  return earlier;
}

/// The job's first node locks the first byte of the lock file, and the other nodes share the
/// second. Such a lock belongs to the open file, so forked processes inherit it.
bool lock_bytes(const file_descriptor& file, short type, off_t first, off_t count) {
  struct flock bytes {};
  bytes.l_type = type;
  bytes.l_start = first;
  bytes.l_len = count;
  return ::fcntl(file.number(), F_OFD_SETLK, &bytes) == 0;
}

/// Makes the folder and its lock file if need be.
file_descriptor open_lock_file(const fs::path& folder) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem)
    throw bad_input("cannot make the folder {}: {}", folder.string(), problem.message());
  refuse_foreign_files(folder);
  file_descriptor lock(::open((folder / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open())
    throw bad_input("cannot write in {}: {}", folder.string(), std::strerror(errno));
  return lock;
}

file_descriptor lock_folder(const fs::path& folder, bool members_may_wait) {
  file_descriptor lock = open_lock_file(folder);
  // The processes of a job that was just killed take a moment to go.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (!lock_bytes(lock, F_WRLCK, 0, members_may_wait ? 1 : 2)) {
    const int cause = errno;
    const bool taken = cause == EAGAIN || cause == EACCES;
    if (taken && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    if (taken)
      throw bad_input("{} is in use by a live job (see its {}); stop that, or choose another --out",
                      folder.string(), run_files::nodes);
    throw bad_input("cannot lock {}: {}; --out needs a file system with locks",
                    (folder / lock_name).string(), std::strerror(cause));
  }
  return lock;
}

}  // namespace

bool is_in_use(const run_place& run) {
  if (!run.is_folder())
    return has_live_tracker(run);
  // It only asks, since a lock that was held for an instant could turn a starting job away.
  const file_descriptor file(
      ::open((run.path() / lock_name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct flock bytes {};
  bytes.l_type = F_WRLCK;
  return ::fcntl(file.number(), F_OFD_GETLK, &bytes) == 0 && bytes.l_type != F_UNLCK;
}

bool was_left_half_replaced(const run_place& run) {
  std::error_code ignored;
  return run.is_folder() &&
         fs::exists(run_files::replaced_folder(run.path()) / label_name, ignored) &&
         !is_in_use(run);
}

void undo_half_replacement(const run_place& run) {
  if (!was_left_half_replaced(run))
    return;
  const run_lock lock(run.path());
  restore_replaced_run(run.path(), kind_of(read_run_label(run).value_or(run_label{}).identity));
}

void make_shared_run_folder(const fs::path& folder) {
  open_lock_file(folder);
}

run_lock::run_lock(fs::path folder, bool members_may_wait)
    : folder_(std::move(folder)), lock_(lock_folder(folder_, members_may_wait)) {}

run_lock::~run_lock() {
  try {
    if (replacing_ && lock_.is_open())
      restore_replaced_run(folder_, *replacing_);
  } catch (const std::exception&) {
    // What could not be put back stays set aside.
    return;
  }
}

void run_lock::label(const job_identity& identity, bool fresh, const glob_matches& globs,
                     const std::string& preprocessing, const std::optional<run_origin>& origin) {
  if (fs::exists(folder_ / label_name)) {
    if (!fresh) {
      require_same_job(folder_, identity);
      return;
    }
    set_run_aside(folder_, kind_to_replace(folder_, kind_of(identity)));
    replacing_ = kind_of(identity);
  }
  write_run_label(folder_,
                  {fmt::format("{:016x}", unique_id()), identity, globs, preprocessing, origin});
}

folder_membership::folder_membership(fs::path folder) : folder_(std::move(folder)) {
  take_share();
}

void folder_membership::take_share() {
  // If this fails there is no run yet, or a launcher holds the whole folder on our behalf.
  lock_ = file_descriptor(::open((folder_ / lock_name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock_bytes(lock_, F_RDLCK, 1, 1))
    lock_ = file_descriptor();
}

std::string folder_membership::read_id() {
  // A network file system may remember that a name was absent until its folder is opened again.
  fs::path ancestor;
  for (const fs::path& name : folder_) {
    std::error_code ignored;
    const fs::directory_iterator opened(ancestor /= name, ignored);
  }
  if (!lock_.is_open())
    take_share();
  return read_run_label(folder_).value_or(run_label{}).id;
}

}  // namespace troupe::internal
