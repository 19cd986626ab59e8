#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "learning/data/block_cache.hpp"
#include "learning/data/dataset.hpp"
#include "learning/data/spill_file.hpp"
#include "learning/data/text/row_parser.hpp"
#include "learning/data/text/text_file.hpp"

namespace troupe::internal {

/// A row's text, and what reads it.
struct stored_row {
  std::string_view text;
  const row_parser* parser = nullptr;
};

/// Finds the text of any row of a job's files again, in bounded memory.
///
/// A *block* is a run of rows, which may come from several files. It is stored as *pieces*, each
/// from one file. A piece that its file holds verbatim stays there, and any other is spilled. The
/// blocks that were used last are cached. Once it is filled, any number of threads may fetch.
class block_store {
 public:
  struct loaded_block;

  /// Rows, and the blocks that keep their text alive.
  struct fetched_rows {
    std::vector<stored_row> rows;
    block_cache<loaded_block>::held_blocks blocks;
  };

  void begin_file(std::filesystem::path file, std::shared_ptr<const row_parser> parser);
  void add(const row_text& row);
  void end_block();

  std::uint32_t blocks() const { return static_cast<std::uint32_t>(block_ends_.size()); }

  /// Counts the rows' blocks from `first_block`. Fails if a file has changed.
  void fetch(std::uint32_t first_block, std::span<const row_location> rows,
             fetched_rows& out) const;

  /// What the index of these blocks takes, and the cache when it is full of them.
  std::uint64_t resident_bytes(std::uint32_t first_block, std::uint32_t count) const;

 private:
  struct stored_file {
    std::filesystem::path path;
    std::shared_ptr<const row_parser> parser;
  };

  struct piece {
    std::uint32_t file = 0;
    bool spilled = false;
    byte_range where;
    /// These are of its rows as they are held in memory, each after its length.
    std::uint64_t bytes = 0;
    std::uint64_t checksum = 0;
  };

  void end_piece();
  std::span<const piece> pieces_of(std::uint32_t block) const;
  void read_piece(const piece& wanted, std::string& out) const;
  std::shared_ptr<const loaded_block> load(std::uint32_t block) const;

  std::vector<stored_file> files_;
  std::vector<piece> pieces_;
  /// For each block, where its pieces end.
  std::vector<std::size_t> block_ends_;
  block_cache<loaded_block> cache_;
  spill_file spill_;

  piece open_piece_;
  std::string open_rows_;
};

}  // namespace troupe::internal
