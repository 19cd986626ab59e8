#include "learning/data/scan/cached_rows.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "learning/data/scan/byte_archive.hpp"

namespace troupe::internal {
namespace {

/// A process may have only so many mappings, and a block may come from a thousand tiny files.
constexpr std::size_t least_mapped_bytes = 8192;

void own_words(std::vector<std::uint64_t> words, mapped_rows& out) {
  const auto owned = std::make_shared<std::vector<std::uint64_t>>(std::move(words));
  out.words = *owned;
  out.owner = owned;
}

}  // namespace

void cached_rows::add(stored_piece piece) {
  for (std::uint32_t number = 0; number < piece.chunks.size(); ++number) {
    const stored_chunk& chunk = piece.chunks[number];
    places_.push_back({rows_, static_cast<std::uint32_t>(pieces_.size()), number});
    rows_ += chunk.rows;
    rows_not_stored_ += chunk.is_stored() ? 0 : chunk.rows;
    word_bytes_ += chunk.layout.word_count * sizeof(std::uint64_t);
  }
  piece.chunks.shrink_to_fit();
  source_->cache().use(piece.path);
  pieces_.push_back(std::make_shared<stored_piece>(std::move(piece)));
}

std::shared_ptr<const stored_piece> cached_rows::piece_at(std::size_t piece) const {
  const std::lock_guard lock(mutex_);
  return pieces_[piece];
}

template <class Read>
void cached_rows::read_chunk_of(std::size_t piece, std::size_t chunk, Read read) const {
  // Another process may delete the copy that is found in its place, but hardly again and again.
  constexpr int most_attempts = 4;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::shared_ptr<const stored_piece> tried = piece_at(piece);
    try {
      read(tried, tried->chunks[chunk]);
      return;
    } catch (const damaged_piece&) {
      const std::lock_guard lock(mutex_);
      if (pieces_[piece] != tried)
        continue;
      pieces_[piece] = std::make_shared<stored_piece>(source_->restore(piece, *tried));
      source_->cache().use(pieces_[piece]->path, tried->path);
    }
  }
  throw failure("{}: its parsed rows do not stay as they are written; check the disk of --out",
                source_->file_of(piece).path.string());
}

void cached_rows::load(std::size_t piece, std::size_t chunk, words_wanted wanted,
                       chunk_window& window, extracted_rows& out) const {
  read_chunk_of(piece, chunk, [&](const auto& holder, const stored_chunk& stored) {
    if (stored.is_stored())
      decode_chunk(window.map(holder, stored).bytes, stored.layout, wanted, out);
    else
      source_->parse_again(piece, stored, out);
  });
  if (wanted >= words_wanted::observed)
    source_->packing().unpack(out);
}

std::vector<mapped_rows> cached_rows::map(range rows, bool with_words) const {
  std::vector<mapped_rows> parts;
  chunk_window window;
  auto place =
      std::prev(std::ranges::upper_bound(places_, rows.first, {}, &chunk_place::first_row));
  for (; place != places_.end() && place->first_row < rows.end(); ++place) {
    mapped_rows& part = parts.emplace_back();
    const auto read = [&](const auto& holder, const stored_chunk& stored) {
      part.wanted = overlap(rows, {place->first_row, stored.rows});
      part.wanted.first -= place->first_row;
      if (!stored.is_stored()) {
        source_->parse_again(place->piece, stored, part.table);
        own_words(std::move(part.table.words), part);
        return;
      }
      held_bytes held = window.map(holder, stored);
      part.words =
          decode_table(held.bytes, stored.layout, with_words ? part.wanted : range{}, part.table);
      part.owner = std::move(held.owner);
      if (part.words.size_bytes() < least_mapped_bytes)
        own_words({part.words.begin(), part.words.end()}, part);
    };
    read_chunk_of(place->piece, place->chunk, read);
  }
  return parts;
}

std::uint64_t cached_rows::index_bytes() const {
  return places_.size() * (sizeof(chunk_place) + sizeof(stored_chunk));
}

}  // namespace troupe::internal
