#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "learning/store/object_store.hpp"

namespace troupe::internal {

/// What can be told of a data file without reading it through.
struct input_file {
  /// It refuses no file. That is left to the file's reader. `listed` is as in `named_path`.
  explicit input_file(std::filesystem::path file, std::optional<object_info> listed = {});

  std::filesystem::path path;
  bool is_readable = false;
  std::uint64_t bytes = 0;
  /// Of its size, samples of its bytes, and the parts of its path that a reader looks at. Copies
  /// on other machines have the same. In S3, its version stands for the samples, inode and times.
  std::uint64_t likeness = 0;
  /// Of this copy's inode and times, so that any writing changes it.
  std::uint64_t stamp = 0;
  // In nanoseconds since 1970.
  /// When this copy was made or last changed.
  std::int64_t changed_at = 0;
  /// When its bytes were written, which a faithful copy keeps.
  std::int64_t modified_at = 0;
};

}  // namespace troupe::internal
