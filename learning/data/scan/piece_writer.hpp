#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "learning/data/scan/stored_piece.hpp"
#include "learning/data/text/row_format.hpp"

namespace troupe::internal {

/// Replaces `out` with a reader's next rows, packed: `count` of them, or with 0 as many as suit a
/// chunk. They are fewer at the end, and if it throws.
void read_chunk(row_reader& reader, std::size_t count, const row_packing& packing,
                extracted_rows& out);

/// Writes the chunks of one piece, as far as the cache has room.
class piece_writer {
 public:
  /// `input` is for messages.
  piece_writer(cache_folder& cache, std::uint64_t key, std::filesystem::path input,
               std::size_t observed_words, row_packing packing, std::size_t parsing_nodes);
  piece_writer(const piece_writer&) = delete;
  piece_writer& operator=(const piece_writer&) = delete;
  ~piece_writer();

  /// `text` is where the input holds these rows, if they can be parsed again from there. If not,
  /// they are refused when there is no room.
  stored_chunk add(const extracted_rows& rows, std::optional<file_piece> text);

  /// Notes in `piece` where its chunks lie. Other processes get to see it unless it has failed.
  void finish(stored_piece& piece);

 private:
  cache_folder& cache_;
  std::filesystem::path input_;
  std::size_t observed_words_;
  row_packing packing_;
  std::size_t parsing_nodes_;
  cache_folder::draft draft_;
  /// The `errno` of the write that has failed, or 0.
  int cause_;
  std::string encoded_;
};

}  // namespace troupe::internal
