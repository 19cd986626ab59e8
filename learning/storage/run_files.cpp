#include "learning/storage/run_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "config/error.hpp"
#include "learning/base/file_io.hpp"
#include "learning/storage/run_record.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

/// None if the folder is absent.
std::vector<std::string> entry_names(const fs::path& folder) {
  std::error_code problem;
  fs::directory_iterator entries(folder, problem);
  if (problem && problem != std::errc::no_such_file_or_directory)
    throw failure("cannot list {}: {}", folder.string(), problem.message());
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : entries)
    names.push_back(entry.path().filename());
  return names;
}

/// The number in a name that is `<prefix><number><suffix>`.
std::optional<std::uint64_t> number_between(std::string_view name, std::string_view prefix,
                                            std::string_view suffix = {}) {
  if (!name.starts_with(prefix))
    return std::nullopt;
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(name.begin() + prefix.size(), name.end(), number);
  const bool fits = parsed.ec == std::errc{} && std::string_view(parsed.ptr, name.end()) == suffix;
  return fits ? std::optional{number} : std::nullopt;
}

/// As `row_file_name` makes them.
bool is_row_file_name(std::string_view name) {
  constexpr std::string_view prefix = "rows-";
  return name.starts_with(prefix) && name.ends_with(".bin") && std::ranges::count(name, '-') == 3 &&
         name.find_first_not_of("0123456789-", prefix.size()) == name.rfind('.');
}

}  // namespace

namespace run_files {

bool is_checkpoint_file(std::string_view name) {
  return name == manifest || name == "global.bin" || is_row_file_name(name) ||
         number_between(name, "shard-", ".bin") || number_between(name, "local-", ".bin");
}

std::vector<std::uint64_t> numbered_entries(const fs::path& folder, std::string_view prefix) {
  std::vector<std::uint64_t> numbers;
  for (const std::string& name : entry_names(folder)) {
    if (const auto number = number_between(name, prefix))
      numbers.push_back(*number);
  }
  std::sort(numbers.rbegin(), numbers.rend());
  return numbers;
}

std::string step_name(std::uint64_t step) {
  return fmt::format("{}{:09}", step_prefix, step);
}

std::string damaged_name(std::uint64_t step, std::uint64_t generation) {
  return fmt::format("{}.damaged-{}", step_name(step), generation);
}

std::vector<saved_step> saved_steps(const fs::path& run) {
  std::vector<saved_step> found;
  for (const std::string& name : entry_names(run / checkpoints)) {
    const auto step = number_between(name.substr(0, name.find('.')), step_prefix);
    const auto generation = number_between(name.substr(name.rfind('-') + 1), "");
    const fs::path folder = run / checkpoints / name;
    std::error_code ignored;
    if (step && generation &&
        (name == step_name(*step) || name == damaged_name(*step, *generation)) &&
        !fs::is_regular_file(folder, ignored))
      found.push_back({folder, *step, name != step_name(*step)});
  }
  std::ranges::sort(found, std::greater{}, &saved_step::step);
  return found;
}

void keep_foreign_files(const fs::path& checkpoint) {
  // Removing a link leaves all that it leads to.
  if (fs::is_symlink(checkpoint))
    return;
  std::vector<std::string> names = entry_names(checkpoint);
  std::erase_if(names, is_checkpoint_file);
  if (names.empty())
    return;
  const std::string first_choice =
      checkpoint.parent_path() / ("kept-from-" + checkpoint.filename().string());
  fs::path kept = first_choice;
  for (int number = 2; !make_folder(kept); ++number)
    kept = fmt::format("{}-{}", first_choice, number);
  for (const std::string& name : names)
    move_into_place(checkpoint / name, kept / name);
}

fs::path generation_folder(const fs::path& run, std::uint64_t generation) {
  return run / generations / std::to_string(generation);
}

fs::path committed_marker(const fs::path& run) {
  return run / generations / "committed";
}

fs::path replaced_folder(const fs::path& run) {
  return run / generations / "replaced";
}

bool make_folder(const fs::path& folder) {
  std::error_code problem;
  const bool made = fs::create_directory(folder, problem);
  if (problem)
    throw failure("cannot make {}: {}", folder.string(), problem.message());
  return made;
}

fs::path make_working_folder(const fs::path& parent, std::uint64_t generation) {
  std::error_code ignored;
  fs::create_directories(parent, ignored);
  for (const std::uint64_t earlier : numbered_entries(parent, "")) {
    if (earlier < generation)
      fs::remove_all(parent / std::to_string(earlier), ignored);
  }
  fs::path folder = parent / std::to_string(generation);
  make_folder(folder);
  return folder;
}

void require_one_file_system(const fs::path& run) {
  struct stat staging {};
  struct stat committed {};
  if (::stat((run / generations).c_str(), &staging) == 0 &&
      ::stat((run / checkpoints).c_str(), &committed) == 0 && staging.st_dev != committed.st_dev)
    throw bad_input(
        "{} is on another file system, so checkpoints cannot be renamed into it; put "
        "all of --out there",
        (run / checkpoints).string());
}

}  // namespace run_files

fs::path checkpoint_folder(const fs::path& run, std::uint64_t step) {
  return run / run_files::checkpoints / run_files::step_name(step);
}

std::vector<std::uint64_t> committed_steps(const run_place& run) {
  std::vector<std::uint64_t> steps;
  if (!run.is_folder()) {
    for (const committed_checkpoint& saved : read_run_state(run).checkpoints)
      steps.push_back(saved.step);
    return steps;
  }
  for (const run_files::saved_step& saved : run_files::saved_steps(run.path())) {
    if (!saved.is_damaged)
      steps.push_back(saved.step);
  }
  return steps;
}

std::optional<std::uint64_t> newest_checkpoint_step(const run_place& run) {
  const auto steps = committed_steps(run);
  return steps.empty() ? std::nullopt : std::optional{steps.front()};
}

report_owner owner_of_report(const run_place& run) {
  std::string head(1024, '\0');
  if (run.is_folder()) {
    if (!fs::exists(run.path() / run_files::report))
      return report_owner::nobody;
    std::ifstream(run.path() / run_files::report).read(head.data(), std::ssize(head));
  } else if (const auto stored = run.objects().read(run_files::report, {0, head.size()})) {
    head = stored->bytes;
  } else {
    return report_owner::nobody;
  }
  return head.find(R"(<meta name="generator" content="Troupe">)") != std::string::npos
             ? report_owner::troupe
             : report_owner::user;
}

}  // namespace troupe::internal
