#include "library/serving/model_stamp.hpp"

#include <sys/stat.h>

#include "learning/storage/run_files.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;

void stamp_file(const fs::path& file, model_stamp::file_versions& versions) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || S_ISDIR(status.st_mode))
    return;
  // A copy may keep its original's time of modification, but not its time of change.
  versions[file.string()] = {static_cast<std::int64_t>(status.st_dev),
                             static_cast<std::int64_t>(status.st_ino),
                             status.st_size,
                             status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec,
                             status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
}

void stamp_file_or_folder(const fs::path& top, model_stamp::file_versions& versions) {
  stamp_file(top, versions);
  std::error_code problem;
  for (fs::recursive_directory_iterator entry(top, problem), end; !problem && entry != end;
       entry.increment(problem))
    stamp_file(entry->path(), versions);
}

}  // namespace

model_stamp::model_stamp(const serving_options& options) {
  stamp_file(options.model, files);
  for (const char* name :
       {run_files::model, run_files::summary, run_files::label, run_files::manifest})
    stamp_file(options.model / name, files);
  stamp_file_or_folder(options.items, files);
  for (const fs::path& pairs : options.excluded)
    stamp_file_or_folder(pairs, files);
  try {
    if (const auto step = newest_checkpoint_step(options.model))
      stamp_file_or_folder(checkpoint_folder(options.model, *step), checkpoint);
  } catch (const std::exception&) {
    // Loading says why the folder cannot be read.
  }
}

}  // namespace troupe::internal
