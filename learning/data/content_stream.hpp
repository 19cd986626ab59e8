#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "learning/data/unpacking.hpp"

namespace troupe::internal {

/// Reads a file from start to end in bounded memory, and unpacks it if it is packed. Errors are
/// `bad_input` and name the file.
class content_stream {
 public:
  enum class origin : bool {
    regular_file,  ///< One that every node can read again.
    any,           ///< Also a pipe or a device, and `-` for standard input.
  };

  explicit content_stream(const std::filesystem::path& file, origin allowed = origin::regular_file);

  /// Fills `out`, or as much of it as is left, and returns the count of bytes. Every checksum has
  /// been verified only once a read falls short.
  std::size_t read(std::span<std::byte> out);

  /// For a reader that takes the bytes as they come.
  byte_source& source() const { return *content_.source; }

  /// The size of a regular file, before any unpacking.
  std::size_t stored_bytes() const { return stored_bytes_; }

  /// Such as `gzip`. Empty for a plain file.
  const std::string& packing() const { return content_.packing; }

 private:
  std::size_t stored_bytes_ = 0;
  unpacked_bytes content_;
};

}  // namespace troupe::internal
