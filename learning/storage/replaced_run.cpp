#include "learning/storage/replaced_run.hpp"

#include <algorithm>

#include "learning/base/file_io.hpp"
#include "learning/data/scan/cache_folder.hpp"
#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

void move_if_there(const fs::path& from, const fs::path& to) {
  if (fs::exists(fs::symlink_status(from)))
    move_into_place(from, to);
}

/// They are numbered on from those that `to` has, and `from` keeps an empty one to number on from.
void move_generations(const fs::path& from, const fs::path& to) {
  auto moved = run_files::numbered_entries(from / run_files::generations, "");
  if (moved.empty())
    return;
  run_files::make_folder(run_files::generation_folder(from, moved.front() + 1));
  const auto taken = run_files::numbered_entries(to / run_files::generations, "");
  std::uint64_t last = taken.empty() ? 0 : taken.front();
  std::ranges::reverse(moved);
  for (const std::uint64_t number : moved)
    move_into_place(run_files::generation_folder(from, number),
                    run_files::generation_folder(to, ++last));
}

/// All but its label.
void move_run(const fs::path& from, const fs::path& to, run_kind kind) {
  for (const fs::path& folder : {to, to / run_files::generations, to / run_files::checkpoints})
    run_files::make_folder(folder);
  move_generations(from, to);
  if (kind == run_kind::job) {
    // The summary goes first, so that what is left of a half-moved run never looks finished.
    for (const char* name :
         {run_files::summary, run_files::model, run_files::metrics, run_files::nodes})
      move_if_there(from / name, to / name);
    if (owner_of_report(from) == report_owner::troupe)
      move_into_place(from / run_files::report, to / run_files::report);
  }
  for (const run_files::saved_step& saved : run_files::saved_steps(from)) {
    run_files::keep_foreign_files(saved.folder);
    move_into_place(saved.folder, to / run_files::checkpoints / saved.folder.filename());
  }
  move_if_there(run_files::committed_marker(from), run_files::committed_marker(to));
}

/// What is on its way out lies here, so that no half-deleted run is ever put back.
fs::path emptied_trash(const fs::path& run) {
  fs::path trash = run / run_files::generations / "discarded";
  fs::remove_all(trash);
  return trash;
}

void discard_run(const fs::path& run, run_kind kind) {
  move_run(run, emptied_trash(run), kind);
  emptied_trash(run);
}

}  // namespace

void set_run_aside(const fs::path& run, run_kind kind) {
  run_files::make_folder(run / run_files::generations);
  run_files::require_one_file_system(run);
  const fs::path aside = run_files::replaced_folder(run);
  // Then the present run was killed before its first checkpoint, and the earlier one still counts.
  if (fs::exists(aside / run_files::label)) {
    discard_run(run, kind);
    return;
  }
  run_files::make_folder(aside);
  fs::copy_file(run / run_files::label, aside / run_files::label);
  move_run(run, aside, kind);
}

void restore_replaced_run(const fs::path& run, run_kind kind) {
  const fs::path aside = run_files::replaced_folder(run);
  if (!fs::exists(aside / run_files::label))
    return;
  discard_run(run, kind);
  remove_cache(run);
  move_run(aside, run, run_kind::job);
  move_into_place(aside / run_files::label, run / run_files::label);
  sync_folder(run);
  fs::remove_all(aside);
}

void discard_replaced_run(const fs::path& run) {
  if (!fs::exists(run_files::replaced_folder(run)))
    return;
  move_into_place(run_files::replaced_folder(run), emptied_trash(run));
  emptied_trash(run);
}

}  // namespace troupe::internal
