#include "library/serving/model_stamp.hpp"

#include <sys/stat.h>

#include "learning/data/globs.hpp"
#include "learning/storage/run_files.hpp"
#include "learning/storage/summary.hpp"
#include "learning/store/any_path.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

void stamp_file(const fs::path& file, model_stamp::file_versions& versions) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || S_ISDIR(status.st_mode))
    return;
  // A copy may keep its original's time of modification, but not its time of change.
  versions[file.string()] = fmt::format(
      "{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
      status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void stamp_file_or_folder(const fs::path& top, model_stamp::file_versions& versions) {
  if (is_s3(top)) {
    for (const named_path& file : objects_matching(top))
      versions[file.path] = file.listed->version;
    return;
  }
  stamp_file(top, versions);
  std::error_code problem;
  for (fs::recursive_directory_iterator entry(top, problem), end; !problem && entry != end;
       entry.increment(problem))
    stamp_file(entry->path(), versions);
}

void stamp_local_model(const fs::path& model, model_stamp& stamp) {
  stamp_file(model, stamp.files);
  for (const char* name :
       {run_files::model, run_files::summary, run_files::label, run_files::manifest})
    stamp_file(model / name, stamp.files);
  if (const auto step = newest_checkpoint_step(model))
    stamp_file_or_folder(checkpoint_folder(model, *step), stamp.checkpoint);
}

void stamp_model_in_s3(const fs::path& model, model_stamp& stamp) {
  const object_path place(model);
  const std::optional<object_info> top = place.look_up();
  if (!top)
    return;
  if (!is_folder_entry(*top)) {
    stamp.files[model] = top->version;
    return;
  }
  for (const char* name : {run_files::model, run_files::label}) {
    if (const auto found = place.store.find(place.prefix() + name))
      stamp.files[model / name] = found->version;
  }
  // It is the run's record that says how it has ended.
  if (const auto summary = read_summary(model))
    stamp.files[model / run_files::summary] = to_json(*summary);
  if (const auto step = newest_checkpoint_step(model))
    stamp.checkpoint[checkpoint_folder(model, *step)] = "committed";
}

}  // namespace

model_stamp::model_stamp(const serving_options& options) {
  try {
    stamp_file_or_folder(options.items, files);
    for (const fs::path& pairs : options.excluded)
      stamp_file_or_folder(pairs, files);
    if (is_s3(options.model))
      stamp_model_in_s3(options.model, *this);
    else
      stamp_local_model(options.model, *this);
  } catch (const std::exception&) {
    // Loading says why a folder or a store cannot be read.
  }
}

}  // namespace troupe::internal
