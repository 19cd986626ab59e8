#include "learning/data/content_stream.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <string>
#include <system_error>
#include <vector>

#include "config/error.hpp"
#include "learning/files/file_io.hpp"

namespace troupe::internal {
namespace {

/// zlib counts in 32 bits, and files can be longer.
uInt zlib_size(std::size_t size) {
  return static_cast<uInt>(std::min<std::size_t>(size, std::numeric_limits<uInt>::max()));
}

}  // namespace

/// The bytes as they are stored.
class content_stream::input {
 public:
  input(const std::filesystem::path& file, origin allowed) : name_(file.string()) {
    if (allowed == origin::any && name_ == "-") {
      name_ = "standard input";
      descriptor_ = file_descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    } else {
      // Without O_NONBLOCK, opening a FIFO that is about to be refused would wait for its writer.
      const int patience = allowed == origin::any ? 0 : O_NONBLOCK;
      descriptor_ =
          file_descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | patience));
    }
    struct stat status {};
    if (!descriptor_.is_open() || ::fstat(descriptor_.number(), &status) != 0)
      throw cannot("open");
    if (S_ISDIR(status.st_mode) || (allowed != origin::any && !S_ISREG(status.st_mode))) {
      throw bad_input("{}: is {}, not a regular file", name_,
                      S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
    }
    size_ = static_cast<std::size_t>(status.st_size);
  }

  const std::string& name() const { return name_; }
  std::size_t size() const { return size_; }

  /// The next bytes: at least two, unless the file ends first.
  std::span<const std::byte> peek() {
    if (unread_.size() < 2) {
      const std::size_t kept = unread_.size();
      if (kept == 1)
        buffer_[0] = unread_[0];
      unread_ = std::span{buffer_}.first(kept + fill(std::span{buffer_}.subspan(kept)));
    }
    return unread_;
  }

  void skip(std::size_t count) { unread_ = unread_.subspan(count); }

  bool is_at_gzip() {
    const auto next = peek();
    return next.size() >= 2 && next[0] == std::byte{0x1F} && next[1] == std::byte{0x8B};
  }

  std::size_t read(std::span<std::byte> out) {
    const std::size_t buffered = std::min(out.size(), unread_.size());
    std::copy_n(unread_.begin(), buffered, out.begin());
    skip(buffered);
    return buffered + fill(out.subspan(buffered));
  }

 private:
  std::size_t fill(std::span<std::byte> out) {
    std::size_t filled = 0;
    while (filled < out.size() && !ended_) {
      const ssize_t count = ::read(descriptor_.number(), out.data() + filled, out.size() - filled);
      if (count < 0 && errno != EINTR)
        throw cannot("read");
      ended_ = count == 0;
      filled += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    return filled;
  }

  error cannot(std::string_view action) const {
    return bad_input("{}: cannot {} it: {}", name_, action, std::generic_category().message(errno));
  }

  std::string name_;
  file_descriptor descriptor_;
  std::size_t size_ = 0;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(std::size_t{64} << 10U);
  std::span<const std::byte> unread_;
  bool ended_ = false;
};

/// A gzip file is one or more members, as `cat a.gz b.gz` and parallel compressors make.
class content_stream::unpacker {
 public:
  explicit unpacker(input& packed) : packed_(packed) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK)
      throw failure("{}: zlib cannot start to unpack it", packed_.name());
  }
  unpacker(const unpacker&) = delete;
  unpacker& operator=(const unpacker&) = delete;
  ~unpacker() { inflateEnd(&stream_); }

  std::size_t unpack(std::span<std::byte> out) {
    std::size_t filled = 0;
    while (filled < out.size() && !ended_) {
      const auto offered = packed_.peek();
      const uInt room = zlib_size(out.size() - filled);
      stream_.next_in = reinterpret_cast<const Bytef*>(offered.data());
      stream_.avail_in = zlib_size(offered.size());
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
      stream_.avail_out = room;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed_.skip(offered.size() - stream_.avail_in);
      filled += room - stream_.avail_out;
      if (status == Z_STREAM_END) {
        end_member();
      } else if (status == Z_BUF_ERROR) {
        throw bad_input("{}: the gzip data is truncated; copy or download the file again",
                        packed_.name());
      } else if (status != Z_OK) {
        throw corrupt(stream_.msg != nullptr ? stream_.msg : zError(status));
      }
    }
    return filled;
  }

 private:
  void end_member() {
    if (packed_.is_at_gzip()) {
      inflateReset(&stream_);
      return;
    }
    // Block devices and tar pad with zeros, which gzip itself ignores too.
    for (auto rest = packed_.peek(); !rest.empty(); rest = packed_.peek()) {
      if (std::ranges::any_of(rest, [](std::byte each) { return each != std::byte{0}; }))
        throw corrupt("other bytes follow its end");
      packed_.skip(rest.size());
    }
    ended_ = true;
  }

  error corrupt(std::string_view cause) const {
    return bad_input("{}: the gzip data is corrupt ({}); copy or download the file again",
                     packed_.name(), cause);
  }

  input& packed_;
  z_stream stream_{};
  bool ended_ = false;
};

content_stream::content_stream(const std::filesystem::path& file, origin allowed)
    : input_(std::make_unique<input>(file, allowed)) {
  if (input_->is_at_gzip())
    unpacker_ = std::make_unique<unpacker>(*input_);
}

content_stream::content_stream(content_stream&& other) noexcept = default;
content_stream& content_stream::operator=(content_stream&& other) noexcept = default;
content_stream::~content_stream() = default;

std::size_t content_stream::read(std::span<std::byte> out) {
  return unpacker_ ? unpacker_->unpack(out) : input_->read(out);
}

std::size_t content_stream::stored_bytes() const {
  return input_->size();
}

}  // namespace troupe::internal
