#pragma once

// The extracted rows of one piece of input, on disk: its chunks, then their index, then the index's
// size and checksum.

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "learning/data/columns/file_reader.hpp"
#include "learning/data/scan/cache_folder.hpp"
#include "learning/data/scan/chunk_encoding.hpp"

namespace troupe::internal {

struct stored_chunk {
  static constexpr std::uint64_t not_stored = UINT64_MAX;

  bool is_stored() const { return offset != not_stored; }

  std::uint64_t offset = not_stored;
  std::uint64_t rows = 0;
  chunk_layout layout;
  /// For one that is not stored: the bytes of the input that hold its rows, and the first row's
  /// line within the piece.
  std::uint64_t input_first = 0;
  std::uint64_t input_end = 0;
  std::uint64_t first_line = 0;
};

/// Who parsed a piece, from which copy of the file, and when.
struct piece_origin {
  /// Empty for a process that parsed all pieces itself.
  std::string node;
  /// Those of the `input_file`.
  std::uint64_t stamp = 0;
  std::int64_t modified_at = 0;
  /// In nanoseconds since 1970.
  std::int64_t began_at = 0;
};

/// Bytes that stay at one address while `owner` lives.
struct held_bytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

struct stored_piece {
  /// Nothing if the file is gone, or its index is damaged.
  static std::optional<stored_piece> open(const std::filesystem::path& file);

  /// What follows the chunks in its file.
  std::string index() const;

  std::int64_t stored_bytes() const;

  /// Whether both have the same rows in the same chunks.
  bool has_rows_of(const stored_piece& other) const;

  piece_origin origin;
  file_description description;
  piece_report report;
  std::vector<stored_chunk> chunks;

  /// Where the chunks are: in a file of the cache's folder, or else in one that has no name.
  std::filesystem::path path;
  std::shared_ptr<const growing_file> unnamed;
  /// Why the chunks end before the piece does, if they do.
  std::exception_ptr failure;
};

/// Maps stored chunks. Those that follow each other in a file share a mapping, since making and
/// ending one costs more than reading a chunk's table.
class chunk_window {
 public:
  /// Throws `damaged_piece` if the file is gone or too short.
  held_bytes map(const std::shared_ptr<const stored_piece>& piece, const stored_chunk& chunk);

 private:
  std::shared_ptr<const stored_piece> piece_;
  /// Where `held_` begins in the piece's file.
  std::uint64_t offset_ = 0;
  held_bytes held_;
};

}  // namespace troupe::internal
