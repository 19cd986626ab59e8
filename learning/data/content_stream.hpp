#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "learning/data/unpacking.hpp"

namespace troupe::internal {

class object_reader;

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

  /// The bytes of a regular file as they are stored, from `first` on. Few beyond `likely_end` will
  /// be read. It must be read by the thread that reads this stream.
  std::unique_ptr<byte_source> stored_from(std::uint64_t first, std::uint64_t likely_end) const;

  /// The size of a regular file, before any unpacking.
  std::size_t stored_bytes() const { return stored_bytes_; }

  /// Such as `gzip`. Empty for a plain file.
  const std::string& packing() const { return content_.packing; }

 private:
  std::filesystem::path path_;
  /// Null unless the file is in S3.
  std::shared_ptr<object_reader> object_;
  std::size_t stored_bytes_ = 0;
  unpacked_bytes content_;
};

}  // namespace troupe::internal
