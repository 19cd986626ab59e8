#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace troupe::internal {

/// Owns an open file descriptor, or none.
class file_descriptor {
 public:
  explicit file_descriptor(int number = -1) : number_(number) {}
  file_descriptor(file_descriptor&& other) noexcept : number_(other.release()) {}
  file_descriptor& operator=(file_descriptor&& other) noexcept;
  ~file_descriptor();

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

  /// Leaves closing to the caller.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// A whole regular file, mapped for reading. Errors are `bad_input`, with the file and the cause.
/// Copies share the mapping, and the bytes stay at one address until the last copy is gone. The
/// file may be renamed or removed meanwhile, but must not shrink.
class mapped_file {
 public:
  explicit mapped_file(const std::filesystem::path& file);

  std::span<const std::byte> bytes() const;
  std::string_view text() const;

  /// Takes the pages in and around a part of `bytes()` out of this process's resident memory.
  /// They stay readable.
  void release(std::span<const std::byte> part) const;

  /// Copies the bytes from `offset` on, which must be there, and releases them.
  void read(std::size_t offset, std::span<std::byte> out) const;

 private:
  std::shared_ptr<const void> start_;
  std::size_t size_ = 0;
};

/// Writes a new file from start to end. Errors are `failure`, with the file and the cause.
/// Nothing is buffered, so other processes can read what was written at once.
class file_writer {
 public:
  /// Creates or empties `file`. Its folder must exist.
  explicit file_writer(std::filesystem::path file);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text);

  /// Returns once the content is on the disk.
  void sync_and_close();

 private:
  std::filesystem::path file_;
  file_descriptor descriptor_;
};

/// Makes the names in `folder` survive a power cut.
void sync_folder(const std::filesystem::path& folder);

/// Renames a file or folder in one step, replacing a file at `to`. Errors are `failure`.
void move_into_place(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace troupe::internal
