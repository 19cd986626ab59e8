#pragma once

// Where things lie in a run's folder, and which of them Troupe wrote.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/storage/run_place.hpp"

namespace troupe::internal {

namespace run_files {

// What a training job leaves for its user.
inline constexpr const char* summary = "summary.json";
inline constexpr const char* metrics = "metrics.jsonl";
inline constexpr const char* model = "model.safetensors";
inline constexpr const char* nodes = "nodes.json";
inline constexpr const char* report = "report.html";

/// Files of these names in a place with no label are somebody else's, and not ours to replace.
inline constexpr std::array job_results = {summary, model, metrics, nodes};

inline constexpr const char* label = "run.json";
inline constexpr const char* lock = "run.lock";
inline constexpr const char* lease = "run.lease";
inline constexpr const char* checkpoints = "checkpoints";
inline constexpr const char* generations = "generations";
/// In each checkpoint.
inline constexpr const char* manifest = "manifest.json";

/// Whether Troupe gives that name to a file of a checkpoint.
bool is_checkpoint_file(std::string_view name);

/// The numbers of the entries named `<prefix><number>`, highest first.
std::vector<std::uint64_t> numbered_entries(const std::filesystem::path& folder,
                                            std::string_view prefix);

inline constexpr std::string_view step_prefix = "step-";
std::string step_name(std::uint64_t step);

/// What a generation calls a checkpoint that it has found damaged.
std::string damaged_name(std::uint64_t step, std::uint64_t generation);

struct saved_step {
  std::filesystem::path folder;
  std::uint64_t step = 0;
  bool is_damaged = false;
};

/// The folders in `checkpoints/` that have one of those two names, newest first. A copy that a user
/// has made under a like name is not among them.
std::vector<saved_step> saved_steps(const std::filesystem::path& run);

/// Moves what Troupe did not write out of a checkpoint that is about to go, to a folder beside it.
void keep_foreign_files(const std::filesystem::path& checkpoint);

std::filesystem::path generation_folder(const std::filesystem::path& run, std::uint64_t generation);

/// Outlives the checkpoints themselves, so that their loss is not taken for a first start.
std::filesystem::path committed_marker(const std::filesystem::path& run);

/// Where `--fresh` keeps the earlier run until the new one is accepted.
std::filesystem::path replaced_folder(const std::filesystem::path& run);

/// Makes one folder, never its parents. Returns whether it is new.
bool make_folder(const std::filesystem::path& folder);

/// Makes a generation's folder under `parent`, which is in a node's working folder, and removes
/// those of earlier generations.
std::filesystem::path make_working_folder(const std::filesystem::path& parent,
                                          std::uint64_t generation);

/// Refuses a run whose checkpoints cannot be renamed to and from its generations' folders.
void require_one_file_system(const std::filesystem::path& run);

}  // namespace run_files

/// Where a committed checkpoint lies in a run's folder. In an object store it is only its name.
std::filesystem::path checkpoint_folder(const std::filesystem::path& run, std::uint64_t step);

/// The steps of the committed checkpoints, whole or not, newest first.
std::vector<std::uint64_t> committed_steps(const run_place& run);
std::optional<std::uint64_t> newest_checkpoint_step(const run_place& run);

/// Who wrote a run's `report.html`. Users have reports of their own.
enum class report_owner { nobody, troupe, user };
report_owner owner_of_report(const run_place& run);

}  // namespace troupe::internal
