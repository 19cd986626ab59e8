#include "learning/checkpoint/checkpoint_store.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <vector>

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view step_prefix = "step-";
constexpr std::string_view recoveries_prefix = "recoveries-";
constexpr std::string_view closed_marker = "closed";

/// The numbers of the entries named `<prefix><number>`, highest first.
std::vector<std::uint64_t> numbered_entries(const fs::path& folder, std::string_view prefix) {
  std::vector<std::uint64_t> numbers;
  std::error_code problem;
  fs::directory_iterator entries(folder, problem);
  if (problem && problem != std::errc::no_such_file_or_directory)
    throw failure("cannot list {}: {}", folder.string(), problem.message());
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix))
      continue;
    std::uint64_t number = 0;
    const char* const end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + prefix.size(), end, number);
    if (parsed.ec == std::errc{} && parsed.ptr == end)
      numbers.push_back(number);
  }
  std::sort(numbers.rbegin(), numbers.rend());
  return numbers;
}

std::string step_name(std::uint64_t step) {
  return fmt::format("{}{:09}", step_prefix, step);
}

/// Newest first. A copy that a user has made under a like name is no checkpoint of ours.
std::vector<std::uint64_t> committed_steps(const fs::path& run) {
  auto steps = numbered_entries(run / "checkpoints", step_prefix);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  std::erase_if(steps,
                [&](std::uint64_t step) { return !fs::exists(checkpoint_folder(run, step)); });
  return steps;
}

/// Outlives the checkpoints themselves, so that their loss is not taken for a first start.
fs::path committed_marker(const fs::path& run) {
  return run / "generations" / "committed";
}

void require_one_file_system(const fs::path& run) {
  struct stat staging {};
  struct stat committed {};
  if (::stat((run / "generations").c_str(), &staging) == 0 &&
      ::stat((run / "checkpoints").c_str(), &committed) == 0 && staging.st_dev != committed.st_dev)
    throw bad_input(
        "{} is on another file system, so checkpoints cannot be renamed into it; put "
        "all of --out there",
        (run / "checkpoints").string());
}

fs::path generation_folder(const fs::path& run, std::uint64_t generation) {
  return run / "generations" / std::to_string(generation);
}

/// Makes one folder, never its parents. Returns whether it is new.
bool make_folder(const fs::path& folder) {
  std::error_code problem;
  const bool made = fs::create_directory(folder, problem);
  if (problem)
    throw failure("cannot make {}: {}", folder.string(), problem.message());
  return made;
}

error taken_over(const fs::path& run) {
  return failure("another Tracker has taken over {}, or the folder was changed; this one gives way",
                 run.string());
}

/// Markers are empty files, which even a full disk usually has room for.
void mark(const fs::path& file) {
  const std::ofstream marker(file);
}

}  // namespace

fs::path checkpoint_folder(const fs::path& run, std::uint64_t step) {
  return run / "checkpoints" / step_name(step);
}

std::optional<std::uint64_t> newest_checkpoint_step(const fs::path& run) {
  const auto steps = committed_steps(run);
  return steps.empty() ? std::nullopt : std::optional{steps.front()};
}

fs::path stage_checkpoint(const fs::path& run, std::uint64_t generation, std::uint64_t step) {
  fs::path folder = generation_folder(run, generation) / step_name(step);
  make_folder(folder);
  return folder;
}

void wipe_checkpoints(const fs::path& run) {
  const auto earlier = numbered_entries(run / "generations", "");
  if (!earlier.empty())
    make_folder(generation_folder(run, earlier.front() + 1));
  for (const std::uint64_t number : earlier)
    fs::remove_all(generation_folder(run, number));
  fs::remove_all(run / "checkpoints");
  fs::remove(committed_marker(run));
}

checkpoint_store::checkpoint_store(fs::path run, warning_sink warn)
    : run_(std::move(run)), warn_(std::move(warn)) {}

fs::path checkpoint_store::own_folder() const {
  return generation_folder(run_, generation_);
}

bool checkpoint_store::is_current() const {
  std::error_code ignored;
  return fs::exists(own_folder(), ignored);
}

void checkpoint_store::require_current() const {
  if (!is_current())
    throw taken_over(run_);
}

void checkpoint_store::begin_generation() {
  make_folder(run_ / "generations");
  make_folder(run_ / "checkpoints");
  require_one_file_system(run_);
  const auto earlier = numbered_entries(run_ / "generations", "");
  const std::uint64_t last = earlier.empty() ? 0 : earlier.front();
  if ((generation_ != 0 && last != generation_) || !make_folder(generation_folder(run_, last + 1)))
    throw taken_over(run_);
  generation_ = last + 1;
  // A folder has no count if a wipe made it, or its Tracker was killed while claiming.
  for (const std::uint64_t number : earlier) {
    const fs::path folder = generation_folder(run_, number);
    const auto counts = numbered_entries(folder, recoveries_prefix);
    if (!counts.empty()) {
      is_recovery_ = !fs::exists(folder / closed_marker);
      recoveries_ = counts.front() + (is_recovery_ ? 1 : 0);
      is_restart_ = true;
      break;
    }
  }
  mark(own_folder() / fmt::format("{}{}", recoveries_prefix, recoveries_));
  for (const std::uint64_t number : earlier)
    discard(generation_folder(run_, number));
}

void checkpoint_store::close_generation() const {
  mark(own_folder() / closed_marker);
}

fs::path checkpoint_store::take_away(const fs::path& entry) const {
  fs::path taken = own_folder() / ("taken-" + entry.filename().string());
  move_into_place(entry, taken);
  return taken;
}

void checkpoint_store::discard(const fs::path& entry) const {
  // Whatever cannot be removed now goes with this generation's own folder.
  std::error_code ignored;
  fs::remove_all(take_away(entry), ignored);
}

void checkpoint_store::withdraw(std::string_view name) const {
  if (fs::exists(run_ / name))
    discard(run_ / name);
}

void checkpoint_store::discard_staged() const {
  std::error_code ignored;
  for (const std::uint64_t step : numbered_entries(own_folder(), step_prefix))
    fs::remove_all(own_folder() / step_name(step), ignored);
}

std::optional<checkpoint> checkpoint_store::newest_whole() const {
  std::vector<fs::path> damaged;
  std::vector<std::string> causes;
  for (const std::uint64_t step : committed_steps(run_)) {
    try {
      checkpoint found(checkpoint_folder(run_, step));
      found.verify();
      if (found.content().where.step != step)
        throw damaged_checkpoint(
            fmt::format("{} holds step {}", found.folder().string(), found.content().where.step));
      for (std::size_t index = 0; index < damaged.size(); ++index) {
        const fs::path aside = damaged[index].string() + fmt::format(".damaged-{}", generation_);
        move_into_place(take_away(damaged[index]), aside);
        warn_(fmt::format("a checkpoint is damaged: {}; moved it to {} and fell back to step {}",
                          causes[index], aside.filename().string(), step));
      }
      return found;
    } catch (const damaged_checkpoint& cause) {
      damaged.push_back(checkpoint_folder(run_, step));
      causes.emplace_back(cause.what());
    }
  }
  if (!damaged.empty())
    throw failure("every checkpoint is damaged: {}; restore one, or start over with --fresh",
                  fmt::join(causes, "; "));
  if (fs::exists(committed_marker(run_)))
    throw failure(
        "the checkpoints in {} are gone; restore one, or start over with --fresh, or in "
        "another --out with train.init_from",
        (run_ / "checkpoints").string());
  return std::nullopt;
}

void checkpoint_store::commit(const manifest& content,
                              std::span<const std::uint64_t> spared) const {
  const fs::path staged = stage_checkpoint(run_, generation_, content.where.step);
  write_manifest(staged, content);
  move_into_place(staged, checkpoint_folder(run_, content.where.step));
  sync_folder(run_ / "checkpoints");
  mark(committed_marker(run_));
  const auto steps = committed_steps(run_);
  for (std::size_t index = checkpoints_kept; index < steps.size(); ++index) {
    if (std::ranges::count(spared, steps[index]) == 0)
      discard(checkpoint_folder(run_, steps[index]));
  }
}

void checkpoint_store::publish(std::string_view name,
                               const std::function<void(const fs::path&)>& write) const {
  require_current();
  const fs::path staged = own_folder() / name;
  try {
    write(staged);
  } catch (const error&) {
    std::error_code ignored;
    fs::remove(staged, ignored);
    throw;
  }
  move_into_place(staged, run_ / name);
  sync_folder(run_);
}

void checkpoint_store::publish(std::string_view name, std::string_view text) const {
  publish(name, [text](const fs::path& staged) {
    file_writer out(staged);
    out.write(text);
    out.sync_and_close();
  });
}

}  // namespace troupe::internal
