#include "learning/checkpoint/run_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* label_name = "run.json";
constexpr const char* lock_name = "run.lock";

/// The summary goes first, so that a half-removed run never looks finished.
constexpr std::array run_entries = {run_files::summary, run_files::model, run_files::metrics,
                                    run_files::nodes,   "checkpoints",    "generations"};

/// Files of these names in an unlabelled folder are somebody else's, and not ours to replace.
void refuse_foreign_files(const fs::path& folder) {
  for (const char* name : run_entries) {
    // The label is written first, so looking for it last cannot race with a starting run.
    if (fs::exists(folder / name) && !fs::exists(folder / label_name))
      throw bad_input("{} holds {} but no {}, so it is not a run's folder; choose another --out",
                      folder.string(), name, label_name);
  }
}

file_descriptor lock_folder(const fs::path& folder) {
  file_descriptor lock(::open((folder / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock.is_open())
    throw bad_input("cannot write in {}: {}", folder.string(), std::strerror(errno));
  // The processes of a job that was just killed take a moment to go.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (::flock(lock.number(), LOCK_EX | LOCK_NB) != 0) {
    const int cause = errno;
    if (cause == EWOULDBLOCK && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    if (cause == EWOULDBLOCK)
      throw bad_input("{} is in use by a live job (see its {}); stop that, or choose another --out",
                      folder.string(), run_files::nodes);
    throw bad_input("cannot lock {}: {}; --out needs a file system with locks",
                    (folder / lock_name).string(), std::strerror(cause));
  }
  return lock;
}

void write_label(const fs::path& folder, const job_identity& identity) {
  std::random_device entropy;
  const json label = {{"format", 1},
                      {"id", fmt::format("{:08x}{:08x}", entropy(), entropy())},
                      {"identity", identity}};
  const fs::path staged = folder / fmt::format("{}.new", label_name);
  file_writer out(staged);
  out.write(label.dump(2) + "\n");
  out.sync_and_close();
  move_into_place(staged, folder / label_name);
  sync_folder(folder);
}

}  // namespace

std::optional<run_label> read_run_label(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder / label_name, ignored))
    return std::nullopt;
  try {
    const json label = json::parse(mapped_file(folder / label_name).text());
    return run_label{label.at("id"), label.at("identity").get<job_identity>()};
  } catch (const json::exception&) {
    throw bad_input("{} is damaged or not Troupe's; restore it, or choose another --out",
                    (folder / label_name).string());
  }
}

std::string read_folder_id(const fs::path& folder) {
  // A network file system may remember that a name was absent until its folder is opened again.
  fs::path ancestor;
  for (const fs::path& name : folder) {
    std::error_code ignored;
    const fs::directory_iterator opened(ancestor /= name, ignored);
  }
  return read_run_label(folder).value_or(run_label{}).id;
}

void require_same_job(const fs::path& folder, const job_identity& identity) {
  const auto label = read_run_label(folder);
  if (label && label->identity != identity)
    throw bad_input("{} holds another job: {}. Choose another --out, or start over with --fresh",
                    folder.string(),
                    describe_difference(identity, "here", label->identity, "in the folder"));
}

run_lock::run_lock(fs::path folder) : folder_(std::move(folder)) {
  std::error_code problem;
  fs::create_directories(folder_, problem);
  if (problem)
    throw bad_input("cannot make the folder {}: {}", folder_.string(), problem.message());
  refuse_foreign_files(folder_);
  lock_ = lock_folder(folder_);
}

void run_lock::label(const job_identity& identity, bool fresh) {
  if (read_run_label(folder_) && !fresh) {
    require_same_job(folder_, identity);
    return;
  }
  for (const char* name : run_entries)
    fs::remove_all(folder_ / name);
  write_label(folder_, identity);
}

}  // namespace troupe::internal
