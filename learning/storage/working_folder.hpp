#pragma once

#include <sys/types.h>

#include <filesystem>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// A folder among the temporaries that only this user can open. Processes that are forked from its
/// maker share it. If they are all killed, this user's next one removes it.
class working_folder {
 public:
  working_folder();
  working_folder(const working_folder&) = delete;
  working_folder& operator=(const working_folder&) = delete;
  ~working_folder() { remove(); }

  const std::filesystem::path& path() const { return path_; }

  /// Does nothing in a forked process.
  void remove() const;

 private:
  std::filesystem::path path_;
  file_descriptor lock_;
  pid_t maker_;
};

}  // namespace troupe::internal
