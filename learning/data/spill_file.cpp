#include "learning/data/spill_file.hpp"

#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// The fastest level that still codes hexadecimal ids in fewer bits.
constexpr int compression_level = 1;

error no_room(std::string_view folder) {
  return failure(
      "cannot write a temporary file in {}: {}. Data that is sorted by its label is mixed "
      "there, and the groups of a large set are ranked there; set TMPDIR to a folder with room for "
      "it",
      folder, std::generic_category().message(errno));
}

}  // namespace

std::size_t read_at(const file_descriptor& file, std::string_view name, std::uint64_t offset,
                    std::span<std::byte> out) {
  std::size_t filled = 0;
  while (filled < out.size()) {
    const ssize_t count = ::pread(file.number(), out.data() + filled, out.size() - filled,
                                  static_cast<off_t>(offset + filled));
    if (count < 0 && errno != EINTR)
      throw failure("{}: cannot read it: {}", name, std::generic_category().message(errno));
    if (count == 0)
      break;
    filled += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return filled;
}

byte_range spill_file::write(std::string_view piece) {
  if (!descriptor_.is_open()) {
    descriptor_ = create_unnamed_file(folder_);
    if (!descriptor_.is_open())
      throw no_room(folder_);
  }
  std::string packed(ZSTD_compressBound(piece.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), piece.data(), piece.size(), compression_level);
  if (ZSTD_isError(size) != 0)
    throw failure("cannot compress data for {}: {}", name(), ZSTD_getErrorName(size));
  if (!write_all(descriptor_, std::as_bytes(std::span{packed}.first(size))))
    throw no_room(folder_);
  size_ += size;
  return {size_ - size, size};
}

void spill_file::read(byte_range where, std::string& out) const {
  std::string packed(where.count, '\0');
  packed.resize(
      read_at(descriptor_, name(), where.first, std::as_writable_bytes(std::span{packed})));
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  const std::size_t held = out.size();
  if (size < ZSTD_CONTENTSIZE_ERROR) {
    out.resize(held + size);
    if (ZSTD_decompress(out.data() + held, size, packed.data(), packed.size()) == size)
      return;
  }
  throw failure("{} is damaged; check that disk, or set TMPDIR to another", name());
}

}  // namespace troupe::internal
