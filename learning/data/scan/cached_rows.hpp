#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "learning/data/scan/piece_source.hpp"

namespace troupe::internal {

/// Some rows of a chunk, with their packed words in place.
struct mapped_rows {
  /// Of all the chunk's rows: their labels, `weights` and `word_ends`.
  extracted_rows table;
  /// The rows that were asked for.
  range wanted;
  std::span<const std::uint64_t> words;
  std::shared_ptr<const void> owner;

  row_words words_of(std::size_t row) const {
    const std::size_t first = row == 0 ? 0 : table.word_ends[row - 1];
    return words.subspan(first, table.word_ends[row] - first);
  }
};

/// The extracted rows of one set, numbered from 0 through its files. What it reads is checked, and
/// what is damaged, gone or was never stored is parsed again. Once all pieces are added, any number
/// of threads may read.
class cached_rows {
 public:
  explicit cached_rows(std::unique_ptr<const piece_source> source) : source_(std::move(source)) {}

  const piece_source& source() const { return *source_; }

  /// Takes the source's pieces in their order.
  void add(stored_piece piece);

  std::size_t pieces() const { return pieces_.size(); }
  std::shared_ptr<const stored_piece> piece_at(std::size_t piece) const;

  /// A caller that loads one chunk after another should keep its `window`.
  void load(std::size_t piece, std::size_t chunk, words_wanted wanted, chunk_window& window,
            extracted_rows& out) const;

  /// Calls `visit(rows, number of the first)` for all chunks in order.
  template <class Visit>
  void for_each_chunk(words_wanted wanted, Visit visit) const {
    extracted_rows rows;
    chunk_window window;
    for (const chunk_place& place : places_) {
      load(place.piece, place.chunk, wanted, window, rows);
      visit(rows, place.first_row);
    }
  }

  /// The parts of the chunks that hold `rows`, in order.
  std::vector<mapped_rows> map(range rows, bool with_words) const;

  /// Of all rows' words, and of the index in memory.
  std::uint64_t word_bytes() const { return word_bytes_; }
  std::uint64_t index_bytes() const;

  /// How many rows the cache had no room for.
  std::uint64_t rows_not_stored() const { return rows_not_stored_; }

 private:
  struct chunk_place {
    std::uint64_t first_row = 0;
    std::uint32_t piece = 0;
    std::uint32_t chunk = 0;
  };

  /// Calls `read(piece, chunk)`, and again with a restored piece if it throws `damaged_piece`.
  template <class Read>
  void read_chunk_of(std::size_t piece, std::size_t chunk, Read read) const;

  std::unique_ptr<const piece_source> source_;
  std::vector<chunk_place> places_;
  std::uint64_t rows_ = 0;
  std::uint64_t rows_not_stored_ = 0;
  std::uint64_t word_bytes_ = 0;

  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const stored_piece>> pieces_;
};

}  // namespace troupe::internal
