#include "apps/launcher/news_pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

struct news_header {
  world_news::kind what;
  std::uint32_t number;
  std::uint32_t cause_bytes;
};

}  // namespace

news_pipe::news_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw failure("cannot make a pipe to the Tracker: {}", std::strerror(errno));
  reading_end_ = file_descriptor(ends[0]);
  writing_end_ = file_descriptor(ends[1]);
}

void news_pipe::post(const world_news& news) const {
  // Up to PIPE_BUF bytes are written whole or not at all, even by a process that is being killed.
  const std::string cause = news.cause.substr(0, PIPE_BUF - sizeof(news_header));
  const news_header header{news.what, news.number, static_cast<std::uint32_t>(cause.size())};
  const std::string record =
      std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + cause;
  while (::write(writing_end_.number(), record.data(), record.size()) < 0 && errno == EINTR) {
  }
}

std::optional<world_news> news_pipe::take() const {
  return read(0);
}

std::optional<world_news> news_pipe::wait() {
  writing_end_ = file_descriptor();
  return read(-1);
}

std::optional<world_news> news_pipe::read(int patience_ms) const {
  pollfd input{reading_end_.number(), POLLIN, 0};
  news_header header{};
  if (::poll(&input, 1, patience_ms) != 1 || ::read(input.fd, &header, sizeof(header)) <= 0)
    return std::nullopt;
  world_news news{header.what, header.number, std::string(header.cause_bytes, '\0')};
  if (::read(input.fd, news.cause.data(), news.cause.size()) < 0)
    return std::nullopt;
  return news;
}

}  // namespace troupe::internal
