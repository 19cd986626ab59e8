#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace troupe::internal {

/// A whole regular file, mapped for reading. Errors are `bad_input`, with the file and the cause.
class mapped_file {
 public:
  explicit mapped_file(const std::filesystem::path& file);

  std::span<const std::byte> bytes() const;
  std::string_view text() const;
};

/// Writes a new file from start to end. Errors are `failure`, with the file and the cause.
class file_writer {
 public:
  /// Creates or empties `file`. Its folder must exist.
  explicit file_writer(std::filesystem::path file);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text);

  /// Returns once the content is on the disk.
  void sync_and_close();
};

/// Makes the names in `folder` survive a power cut.
void sync_folder(const std::filesystem::path& folder);

/// Renames a file or folder in one step, replacing a file at `to`. Errors are `failure`.
void move_into_place(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace troupe::internal
