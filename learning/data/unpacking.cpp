#include "learning/data/unpacking.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <limits>
#include <new>

#include "config/error.hpp"
#include "config/names.hpp"

namespace troupe::internal {
namespace {

/// zlib counts in 32 bits, and files can be longer.
uInt zlib_size(std::size_t size) {
  return static_cast<uInt>(std::min<std::size_t>(size, std::numeric_limits<uInt>::max()));
}

bool is_at_gzip(byte_source& source) {
  const auto next = source.peek();
  return next.size() >= 2 && next[0] == std::byte{0x1F} && next[1] == std::byte{0x8B};
}

/// One or more members, as `cat a.gz b.gz` and parallel compressors make. This is zlib's work since
/// libarchive does not verify gzip's checksum, and so reads a damaged file with no error.
class gzip_source final : public byte_source {
 public:
  explicit gzip_source(std::unique_ptr<byte_source> packed)
      : byte_source(packed->name()), packed_(std::move(packed)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK)
      throw std::bad_alloc();
  }
  ~gzip_source() override { inflateEnd(&stream_); }

 private:
  std::size_t produce(std::span<std::byte> out) override {
    const uInt room = zlib_size(out.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = room;
    while (stream_.avail_out == room && !finished_) {
      const auto offered = packed_->peek();
      // zlib only reads its input.
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(offered.data()));
      stream_.avail_in = zlib_size(offered.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed_->skip(offered.size() - stream_.avail_in);
      if (status == Z_STREAM_END)
        end_member();
      else if (status == Z_BUF_ERROR)
        throw bad_input("{}: the gzip data is truncated; copy or download the file again", name());
      else if (status != Z_OK)
        throw corrupt(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    return room - stream_.avail_out;
  }

  void end_member() {
    if (is_at_gzip(*packed_)) {
      inflateReset(&stream_);
      return;
    }
    // Block devices and tar pad with zeros, which gzip itself ignores too.
    for (auto rest = packed_->peek(); !rest.empty(); rest = packed_->peek()) {
      if (std::ranges::any_of(rest, [](std::byte each) { return each != std::byte{0}; }))
        throw corrupt("other bytes follow its end");
      packed_->skip(rest.size());
    }
    finished_ = true;
  }

  error corrupt(std::string_view cause) const {
    return bad_input("{}: the gzip data is corrupt ({}); copy or download the file again", name(),
                     cause);
  }

  std::unique_ptr<byte_source> packed_;
  z_stream stream_{};
  bool finished_ = false;
};

using archive_reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

/// Only for what the library unpacks by itself. For some other kinds it would start a program.
archive_reader make_archive_reader() {
  archive_reader reader(archive_read_new(), archive_read_free);
  if (!reader)
    throw std::bad_alloc();
  for (const auto support : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                             archive_read_support_filter_zstd, archive_read_support_filter_lz4,
                             archive_read_support_format_zip_streamable,
                             archive_read_support_format_tar, archive_read_support_format_raw})
    support(reader.get());
  return reader;
}

/// Shows libarchive only the bytes at hand, since it would wait on a pipe for more.
bool is_plain(std::span<const std::byte> start) {
  const archive_reader reader = make_archive_reader();
  archive_entry* entry = nullptr;
  return start.empty() ||
         (archive_read_open_memory(reader.get(), start.data(), start.size()) == ARCHIVE_OK &&
          archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK &&
          archive_filter_count(reader.get()) == 1 &&
          archive_format(reader.get()) == ARCHIVE_FORMAT_RAW);
}

class archive_source final : public byte_source {
 public:
  explicit archive_source(std::unique_ptr<byte_source> packed)
      : byte_source(packed->name()), packed_(std::move(packed)) {
    checked(archive_read_open(reader_.get(), this, nullptr, supply, nullptr));
    member_ = next_member();
    const std::filesystem::path extension = std::filesystem::path(member_).extension();
    if (extension == ".xml" || member_.ends_with(".rels") || member_ == "mimetype")
      throw bad_input("{}: is an Excel workbook or another document; save it as CSV", name());
  }

  std::string packing() const {
    if (archive_filter_count(reader_.get()) > 1)
      return archive_filter_name(reader_.get(), 0);
    return archive_format(reader_.get()) == ARCHIVE_FORMAT_ZIP ? "zip" : "tar";
  }

 private:
  static la_ssize_t supply(archive* /*reader*/, void* self, const void** start) {
    auto& source = *static_cast<archive_source*>(self);
    try {
      const auto bytes = source.packed_->peek();
      source.packed_->skip(bytes.size());
      *start = bytes.data();
      return static_cast<la_ssize_t>(bytes.size());
    } catch (...) {
      source.source_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  la_ssize_t checked(la_ssize_t result) const {
    if (source_error_)
      std::rethrow_exception(source_error_);
    if (result >= 0)
      return result;
    const char* const cause = archive_error_string(reader_.get());
    throw bad_input("{}: cannot unpack it ({}); copy or download the file again", name(),
                    excerpt(cause != nullptr ? cause : "it is truncated"));
  }

  /// The name of the next file, without those that macOS adds. Empty at the end.
  std::string next_member() {
    for (archive_entry* entry = nullptr;;) {
      const int status = archive_read_next_header(reader_.get(), &entry);
      // A name that the locale cannot spell is only a warning.
      if (checked(status == ARCHIVE_WARN ? ARCHIVE_OK : status) == ARCHIVE_EOF)
        return {};
      const char* const spelt = archive_entry_pathname(entry);
      const std::filesystem::path path = spelt != nullptr && *spelt != '\0' ? spelt : "a file";
      const std::string leaf = path.filename();
      if (archive_entry_filetype(entry) == AE_IFREG && !leaf.starts_with("._") &&
          leaf != ".DS_Store")
        return path;
    }
  }

  std::size_t produce(std::span<std::byte> out) override {
    if (member_.empty())
      return 0;
    if (const la_ssize_t count = checked(archive_read_data(reader_.get(), out.data(), out.size())))
      return static_cast<std::size_t>(count);
    if (const std::string other = next_member(); !other.empty()) {
      throw bad_input(
          "{}: holds several files, such as {} and {}; unpack it, and name those to read", name(),
          excerpt(member_), excerpt(other));
    }
    // The checksum of a gzip layer around it comes last.
    while (!packed_->peek().empty())
      packed_->skip(packed_->peek().size());
    return 0;
  }

  std::unique_ptr<byte_source> packed_;
  archive_reader reader_ = make_archive_reader();
  std::string member_;
  /// What `packed_` threw, which cannot pass through the library.
  std::exception_ptr source_error_;
};

}  // namespace

unpacked_bytes unpack(std::unique_ptr<byte_source> stored) {
  unpacked_bytes result{std::move(stored)};
  if (is_at_gzip(*result.source))
    result = {std::make_unique<gzip_source>(std::move(result.source)), "gzip"};
  if (is_plain(result.source->peek()))
    return result;
  auto inner = std::make_unique<archive_source>(std::move(result.source));
  std::string packing = inner->packing() + (result.packing.empty() ? "" : " in gzip");
  return {std::move(inner), std::move(packing)};
}

}  // namespace troupe::internal
