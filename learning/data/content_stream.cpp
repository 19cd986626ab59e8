#include "learning/data/content_stream.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

bool begins_as_gzip(std::span<const std::byte> bytes) {
  return bytes.size() >= 2 && bytes[0] == std::byte{0x1F} && bytes[1] == std::byte{0x8B};
}

/// zlib counts in 32 bits, and files can be longer.
uInt zlib_size(std::size_t size) {
  return static_cast<uInt>(std::min<std::size_t>(size, std::numeric_limits<uInt>::max()));
}

}  // namespace

/// A gzip file is one or more members, as `cat a.gz b.gz` and parallel compressors make.
class content_stream::unpacker {
 public:
  explicit unpacker(std::string file) : file_(std::move(file)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK)
      throw failure("{}: zlib cannot start to unpack it", file_);
  }
  unpacker(const unpacker&) = delete;
  unpacker& operator=(const unpacker&) = delete;
  ~unpacker() { inflateEnd(&stream_); }

  /// Takes what it uses off the front of `packed`.
  std::size_t unpack(std::span<const std::byte>& packed, std::span<std::byte> out) {
    std::size_t filled = 0;
    while (filled < out.size() && !ended_) {
      const uInt offered = zlib_size(packed.size());
      const uInt room = zlib_size(out.size() - filled);
      stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
      stream_.avail_in = offered;
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
      stream_.avail_out = room;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed = packed.subspan(offered - stream_.avail_in);
      filled += room - stream_.avail_out;
      if (status == Z_STREAM_END)
        end_member(packed);
      else if (status == Z_BUF_ERROR)
        throw bad_input("{}: the gzip data is truncated; copy or download the file again", file_);
      else if (status != Z_OK)
        throw corrupt(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    return filled;
  }

 private:
  void end_member(std::span<const std::byte> rest) {
    if (begins_as_gzip(rest)) {
      inflateReset(&stream_);
      return;
    }
    // Block devices and tar pad with zeros, which gzip itself ignores too.
    if (std::ranges::any_of(rest, [](std::byte each) { return each != std::byte{0}; }))
      throw corrupt("other bytes follow its end");
    ended_ = true;
  }

  error corrupt(std::string_view cause) const {
    return bad_input("{}: the gzip data is corrupt ({}); copy or download the file again", file_,
                     cause);
  }

  std::string file_;
  z_stream stream_{};
  bool ended_ = false;
};

content_stream::content_stream(const std::filesystem::path& file)
    : mapping_(file), unread_(mapping_.bytes()) {
  if (begins_as_gzip(unread_))
    unpacker_ = std::make_unique<unpacker>(file.string());
}

content_stream::content_stream(content_stream&& other) noexcept = default;
content_stream& content_stream::operator=(content_stream&& other) noexcept = default;
content_stream::~content_stream() = default;

std::size_t content_stream::read(std::span<std::byte> out) {
  if (unpacker_)
    return unpacker_->unpack(unread_, out);
  const std::size_t count = std::min(out.size(), unread_.size());
  std::copy_n(unread_.begin(), count, out.begin());
  unread_ = unread_.subspan(count);
  return count;
}

}  // namespace troupe::internal
