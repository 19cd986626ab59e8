#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "learning/files/file_io.hpp"

namespace troupe::internal {

/// Reads a file from start to end, and unpacks it if its first bytes say that it is gzip.
/// Errors are `bad_input` and name the file.
class content_stream {
 public:
  explicit content_stream(const std::filesystem::path& file);
  content_stream(content_stream&& other) noexcept;
  content_stream& operator=(content_stream&& other) noexcept;
  ~content_stream();

  /// Fills `out`, or as much of it as is left, and returns the count of bytes. Every gzip checksum
  /// has been verified only once a read falls short.
  std::size_t read(std::span<std::byte> out);

  /// The size of the file, before any unpacking.
  std::size_t stored_bytes() const { return mapping_.bytes().size(); }

 private:
  class unpacker;

  mapped_file mapping_;
  std::span<const std::byte> unread_;
  /// Null for a plain file.
  std::unique_ptr<unpacker> unpacker_;
};

}  // namespace troupe::internal
