#pragma once

// A *chunk* is up to 1,024 extracted rows of one piece, as the cache stores them. Its sections lie
// one after another, so that a reader touches only what it needs:
//
//     facts     what only the scan needs, such as hashes, lines and problems
//     observed  a copy of the words that the fit looks at, if they are few
//     table     labels, weights, where each row's words end, and checksums of the words
//     words     the rows' keys and numbers, as `row_packing` leaves them

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "learning/base/ranges.hpp"
#include "learning/data/scan/row_packing.hpp"

namespace troupe::internal {

struct chunk_section {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;

  bool operator==(const chunk_section&) const = default;
};

/// What it takes to read an encoded chunk. Each section is a multiple of 8 bytes.
struct chunk_layout {
  chunk_section facts;
  chunk_section observed;
  /// Equal tables stand for equal words too.
  chunk_section table;
  std::uint64_t word_count = 0;

  std::uint64_t bytes() const {
    return facts.bytes + observed.bytes + table.bytes + word_count * sizeof(std::uint64_t);
  }
};

/// Replaces `out` with all sections but the words, which follow it as `rows` has them.
/// `observed_words` is from `row_format`.
chunk_layout encode_chunk(const extracted_rows& rows, std::size_t observed_words,
                          const row_packing& packing, std::string& out);

/// Which of their words a reader of rows needs.
enum class words_wanted : std::uint8_t { none, key_texts, observed, all };

// These two take the bytes of a whole chunk, aligned to 8. They throw `damaged_piece`.

/// With `none` or `key_texts`, `words_of` must not be asked. Only with that or `all` are there
/// `extracted_rows::key_texts`.
void decode_chunk(std::string_view bytes, const chunk_layout& layout, words_wanted wanted,
                  extracted_rows& out);

/// Fills in only the labels, `weights` and `word_ends`. Gives all words in place, of which only
/// those of the rows in `checked` may be used.
std::span<const std::uint64_t> decode_table(std::string_view bytes, const chunk_layout& layout,
                                            range checked, extracted_rows& out);

/// Adds rows that follow those of `out` in their file.
void append_rows(const extracted_rows& more, extracted_rows& out);

}  // namespace troupe::internal
