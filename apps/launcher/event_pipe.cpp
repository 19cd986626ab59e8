#include "apps/launcher/event_pipe.hpp"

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

struct event_header {
  tracker_event::kind what;
  std::uint32_t number;
  std::uint32_t cause_bytes;
};

}  // namespace

event_pipe::event_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    throw failure("cannot make a pipe to the Tracker: {}", std::strerror(errno));
  reading_end_ = file_descriptor(ends[0]);
  writing_end_ = file_descriptor(ends[1]);
}

void event_pipe::post(const tracker_event& event) const {
  // Up to PIPE_BUF bytes are written whole or not at all, even by a process that is being killed.
  const std::string cause = event.cause.substr(0, PIPE_BUF - sizeof(event_header));
  const event_header header{event.what, event.number, static_cast<std::uint32_t>(cause.size())};
  const std::string record =
      std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + cause;
  while (::write(writing_end_.number(), record.data(), record.size()) < 0 && errno == EINTR) {
  }
}

std::optional<tracker_event> event_pipe::take() const {
  return read(0);
}

std::optional<tracker_event> event_pipe::wait() {
  writing_end_ = file_descriptor();
  return read(-1);
}

std::optional<tracker_event> event_pipe::read(int timeout_ms) const {
  pollfd input{reading_end_.number(), POLLIN, 0};
  event_header header{};
  if (::poll(&input, 1, timeout_ms) != 1 || ::read(input.fd, &header, sizeof(header)) <= 0)
    return std::nullopt;
  tracker_event event{header.what, header.number, std::string(header.cause_bytes, '\0')};
  if (::read(input.fd, event.cause.data(), event.cause.size()) < 0)
    return std::nullopt;
  return event;
}

}  // namespace troupe::internal
