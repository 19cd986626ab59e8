#include "learning/data/content_stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "config/error.hpp"
#include "config/paths.hpp"
#include "learning/base/file_io.hpp"
#include "learning/data/spill_file.hpp"
#include "learning/store/object_reader.hpp"

namespace troupe::internal {
namespace {

/// The bytes as they are stored.
class file_source final : public byte_source {
 public:
  file_source(const std::filesystem::path& file, bool may_be_pipe)
      : byte_source(may_be_pipe && file == "-" ? "standard input" : file) {
    if (may_be_pipe && file == "-") {
      descriptor_ = file_descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    } else {
      // Without O_NONBLOCK, opening a FIFO that is about to be refused would wait for its writer.
      const int patience = may_be_pipe ? 0 : O_NONBLOCK;
      descriptor_ =
          file_descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | patience));
    }
    if (!descriptor_.is_open() || ::fstat(descriptor_.number(), &status_) != 0)
      throw cannot("open");
    if (S_ISDIR(status_.st_mode) || (!may_be_pipe && !S_ISREG(status_.st_mode))) {
      throw bad_input("{}: is {}, not a regular file", name(),
                      S_ISDIR(status_.st_mode) ? "a folder" : "a pipe or device");
    }
  }

  std::size_t size() const { return static_cast<std::size_t>(status_.st_size); }

 private:
  std::size_t produce(std::span<std::byte> out) override {
    for (;;) {
      const ssize_t count = ::read(descriptor_.number(), out.data(), out.size());
      if (count >= 0)
        return static_cast<std::size_t>(count);
      if (errno != EINTR)
        throw cannot("read");
    }
  }

  bool can_produce(std::chrono::milliseconds patience) const override {
    pollfd watched{descriptor_.number(), POLLIN, 0};
    return S_ISREG(status_.st_mode) || ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
  }

  error cannot(std::string_view action) const {
    return bad_input("{}: cannot {} it: {}", name(), action,
                     std::generic_category().message(errno));
  }

  file_descriptor descriptor_;
  struct stat status_ {};
};

/// A regular file from some byte on.
class file_tail final : public byte_source {
 public:
  file_tail(const std::filesystem::path& file, std::uint64_t first)
      : byte_source(file),
        descriptor_(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
        next_(first) {
    if (!descriptor_.is_open())
      throw bad_input("{}: cannot open it: {}", name(), std::generic_category().message(errno));
  }

 private:
  std::size_t produce(std::span<std::byte> out) override {
    const std::size_t count = read_at(descriptor_, name(), next_, out);
    next_ += count;
    return count;
  }

  file_descriptor descriptor_;
  std::uint64_t next_;
};

/// An object from some byte on.
class object_tail final : public byte_source {
 public:
  object_tail(std::string name, std::shared_ptr<object_reader> object, std::uint64_t first)
      : byte_source(std::move(name)), object_(std::move(object)), next_(first) {}

 private:
  std::size_t produce(std::span<std::byte> out) override {
    const std::size_t count = object_->read_at(next_, out);
    next_ += count;
    return count;
  }

  std::shared_ptr<object_reader> object_;
  std::uint64_t next_;
};

}  // namespace

content_stream::content_stream(const std::filesystem::path& file, origin allowed) : path_(file) {
  if (is_s3(file)) {
    object_ = std::make_shared<object_reader>(object_reader::open(file));
    stored_bytes_ = object_->size();
    content_ = unpack(std::make_unique<object_tail>(file, object_, 0));
    return;
  }
  auto stored = std::make_unique<file_source>(file, allowed == origin::any);
  stored_bytes_ = stored->size();
  content_ = unpack(std::move(stored));
}

std::unique_ptr<byte_source> content_stream::stored_from(std::uint64_t first,
                                                         std::uint64_t likely_end) const {
  if (!object_)
    return std::make_unique<file_tail>(path_, first);
  object_->expect_end(likely_end);
  return std::make_unique<object_tail>(path_, object_, first);
}

std::size_t content_stream::read(std::span<std::byte> out) {
  std::size_t filled = 0;
  for (std::size_t count = 1; count > 0 && filled < out.size(); filled += count)
    count = content_.source->read_some(out.subspan(filled));
  return filled;
}

}  // namespace troupe::internal
