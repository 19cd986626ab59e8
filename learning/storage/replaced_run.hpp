#pragma once

// `--fresh` does not delete the run that it replaces. It sets that aside, so that a new job which
// is then refused has cost nothing. The caller holds the folder's lock.

#include <filesystem>

namespace troupe::internal {

/// Whose run it is. A program's has only checkpoints, and any other file there is the program's.
enum class run_kind { job, program };

/// Sets aside all that Troupe wrote, and a copy of the label. It fences the run's generations and
/// their numbers are not used again, since a node may be frozen, and wake during the next run.
void set_run_aside(const std::filesystem::path& run, run_kind kind);

/// If a run is still set aside, puts it back in place of the present one, which is of that kind.
void restore_replaced_run(const std::filesystem::path& run, run_kind kind);

/// Deletes the run that is set aside, if there is one.
void discard_replaced_run(const std::filesystem::path& run);

}  // namespace troupe::internal
