#include "learning/data/scan/piece_writer.hpp"

#include <unistd.h>

#include <cerrno>
#include <utility>

namespace troupe::internal {
namespace {

constexpr std::size_t most_chunk_rows = 1024;

/// A chunk of long rows ends early, once it has this many words.
constexpr std::size_t enough_chunk_words = 65'536;

}  // namespace

void read_chunk(row_reader& reader, std::size_t count, const row_packing& packing,
                extracted_rows& out) {
  const std::size_t most = count == 0 ? most_chunk_rows : count;
  out.clear();
  thread_local extracted_rows more;
  while (out.size() < most && (count != 0 || out.words.size() < enough_chunk_words) &&
         reader.next(most - out.size(), true, more) == row_status::row) {
    packing.pack(more);
    append_rows(more, out);
  }
}

piece_writer::piece_writer(cache_folder& cache, std::uint64_t key, std::filesystem::path input,
                           std::size_t observed_words, row_packing packing,
                           std::size_t parsing_nodes)
    : cache_(cache),
      input_(std::move(input)),
      observed_words_(observed_words),
      packing_(packing),
      parsing_nodes_(parsing_nodes),
      draft_(cache.begin_piece(key)),
      cause_(draft_.cause) {}

piece_writer::~piece_writer() {
  if (!draft_.path.empty())
    ::unlink(draft_.path.c_str());
}

stored_chunk piece_writer::add(const extracted_rows& rows, std::optional<file_piece> text) {
  stored_chunk chunk{.rows = rows.size(),
                     .layout = encode_chunk(rows, observed_words_, packing_, encoded_),
                     .input_first = text ? text->first : 0,
                     .input_end = text ? text->end : 0,
                     .first_line = rows.lines.front()};
  const std::uint64_t bytes = chunk.layout.bytes();
  if (cause_ == 0 && cache_.reserve(bytes, text.has_value(), parsing_nodes_)) {
    const auto offset =
        draft_.file->add(std::as_bytes(std::span{encoded_}), std::as_bytes(std::span{rows.words}));
    cause_ = offset ? 0 : errno;
    chunk.offset = offset.value_or(stored_chunk::not_stored);
  }
  if (!chunk.is_stored() && !text)
    throw cache_.no_room(input_, draft_, cause_);
  return chunk;
}

void piece_writer::finish(stored_piece& piece) {
  if (!draft_.path.empty() && !piece.failure && cause_ == 0) {
    const std::string index = piece.index();
    // Closing a descriptor is what makes a network file system show the bytes to other machines.
    if (draft_.file->add(std::as_bytes(std::span{index})) &&
        ::close(::dup(draft_.file->descriptor().number())) == 0)
      piece.path = cache_.publish(draft_);
  }
  if (piece.path.empty() && piece.stored_bytes() > 0)
    piece.unnamed = draft_.file;
}

}  // namespace troupe::internal
