#include "learning/data/scan/stored_piece.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "config/error.hpp"
#include "learning/data/scan/byte_archive.hpp"

namespace troupe::internal {

template <>
struct archived_members<file_description> {
  /// Its name is left out, since each node has its own.
  static auto of(auto& file) {
    auto& [name, unit, layout, notes, label_columns] = file;
    return std::tie(unit, layout, notes, label_columns);
  }
};

namespace {

void visit_index(auto&& archive, auto& piece) {
  archive(piece.origin.node, piece.origin.stamp, piece.origin.modified_at, piece.origin.began_at,
          piece.description, piece.report, piece.chunks);
}

/// Not open if the file is gone. Other causes are no fault of the file's.
file_descriptor open_piece_file(const std::filesystem::path& file) {
  file_descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!opened.is_open() && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    throw failure("{}: cannot open it: {}", file.string(), std::generic_category().message(errno));
  return opened;
}

std::uint64_t size_of(const file_descriptor& file) {
  struct stat status {};
  return ::fstat(file.number(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

held_bytes map_range(const file_descriptor& file, std::uint64_t offset, std::uint64_t count) {
  // Touching a page beyond the end would kill the process.
  if (const std::uint64_t size = size_of(file); offset > size || count > size - offset)
    throw damaged_piece{};
  const std::uint64_t lead = offset % static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  void* const start = ::mmap(nullptr, lead + count, PROT_READ, MAP_PRIVATE, file.number(),
                             static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED)
    throw failure("cannot map parsed rows: {}", std::generic_category().message(errno));
  return {{static_cast<const char*>(start) + lead, count},
          std::shared_ptr<void>(start, [size = lead + count](void* at) { ::munmap(at, size); })};
}

}  // namespace

std::optional<stored_piece> stored_piece::open(const std::filesystem::path& file) {
  const file_descriptor opened = open_piece_file(file);
  try {
    chunk_section wanted;
    const std::uint64_t end = size_of(opened) - sizeof wanted;
    archive_reader(map_range(opened, end, sizeof wanted).bytes)(wanted);
    if (wanted.bytes == 0)
      return std::nullopt;
    const held_bytes held = map_range(opened, end - wanted.bytes, wanted.bytes);
    if (XXH3_64bits(held.bytes.data(), held.bytes.size()) != wanted.checksum)
      return std::nullopt;
    stored_piece piece{.path = file};
    visit_index(archive_reader(held.bytes), piece);
    return piece;
  } catch (const damaged_piece&) {
    return std::nullopt;
  }
}

std::string stored_piece::index() const {
  std::string bytes;
  archive_writer archive(bytes);
  visit_index(archive, *this);
  archive(chunk_section{bytes.size(), XXH3_64bits(bytes.data(), bytes.size())});
  return bytes;
}

std::int64_t stored_piece::stored_bytes() const {
  std::uint64_t bytes = 0;
  for (const stored_chunk& chunk : chunks)
    bytes += chunk.is_stored() ? chunk.layout.bytes() : 0;
  return static_cast<std::int64_t>(bytes);
}

bool stored_piece::has_rows_of(const stored_piece& other) const {
  const auto table_of = [](const stored_chunk& chunk) { return chunk.layout.table; };
  return !failure && std::ranges::equal(chunks, other.chunks, {}, table_of, table_of);
}

held_bytes chunk_window::map(const std::shared_ptr<const stored_piece>& piece,
                             const stored_chunk& chunk) {
  constexpr std::uint64_t usual_bytes = std::uint64_t{4} << 20U;
  const std::uint64_t count = chunk.layout.bytes();
  if (piece != piece_ || chunk.offset < offset_ ||
      chunk.offset + count > offset_ + held_.bytes.size()) {
    // Opening takes far less than reading, and a job may have more pieces than descriptors.
    const file_descriptor named = piece->unnamed ? file_descriptor() : open_piece_file(piece->path);
    const file_descriptor& file = piece->unnamed ? piece->unnamed->descriptor() : named;
    const std::uint64_t rest = std::max(size_of(file), chunk.offset) - chunk.offset;
    held_ = map_range(file, chunk.offset, std::max(count, std::min(rest, usual_bytes)));
    piece_ = piece;
    offset_ = chunk.offset;
  }
  return {held_.bytes.substr(chunk.offset - offset_, count), held_.owner};
}

}  // namespace troupe::internal
