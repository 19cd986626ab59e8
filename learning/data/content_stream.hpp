#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace troupe::internal {

/// Reads a file from start to end in bounded memory, and unpacks it if its first bytes say that it
/// is gzip. Errors are `bad_input` and name the file.
class content_stream {
 public:
  enum class origin : bool {
    regular_file,  ///< One that every node can read again.
    any,           ///< Also a pipe or a device, and `-` for standard input.
  };

  explicit content_stream(const std::filesystem::path& file, origin allowed = origin::regular_file);
  content_stream(content_stream&& other) noexcept;
  content_stream& operator=(content_stream&& other) noexcept;
  ~content_stream();

  /// Fills `out`, or as much of it as is left, and returns the count of bytes. Every gzip checksum
  /// has been verified only once a read falls short.
  std::size_t read(std::span<std::byte> out);

  /// The size of a regular file, before any unpacking.
  std::size_t stored_bytes() const;

  bool is_gzip() const { return unpacker_ != nullptr; }

 private:
  class input;
  class unpacker;

  std::unique_ptr<input> input_;
  /// Null for a plain file.
  std::unique_ptr<unpacker> unpacker_;
};

}  // namespace troupe::internal
