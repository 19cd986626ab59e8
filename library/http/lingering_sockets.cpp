#include "library/http/lingering_sockets.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace troupe::internal {
namespace {

constexpr auto longest_lingering = std::chrono::seconds(10);

/// Returns whether more may come.
bool discard_from(int socket) {
  std::array<char, 64 << 10> unused;
  const ssize_t count = ::recv(socket, unused.data(), unused.size(), MSG_DONTWAIT | MSG_TRUNC);
  return count > 0 || (count < 0 && errno == EAGAIN);
}

}  // namespace

void lingering_sockets::add(int socket) {
  file_descriptor duplicate(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (!duplicate.is_open())
    return;
  sockets_.push_back({std::move(duplicate), std::chrono::steady_clock::now() + longest_lingering});
  if (sockets_.size() > most_)
    sockets_.erase(sockets_.begin());
}

lingering_sockets::time_point lingering_sockets::watch(std::vector<pollfd>& entries) const {
  for (const lingering& each : sockets_)
    entries.push_back({each.socket.number(), POLLIN, 0});
  return empty() ? time_point::max() : sockets_.front().deadline;
}

void lingering_sockets::discard_input(std::span<const pollfd> entries) {
  const auto now = std::chrono::steady_clock::now();
  for (std::size_t place = 0; place < entries.size(); ++place) {
    if (entries[place].revents != 0 && !discard_from(entries[place].fd))
      sockets_[place].deadline = now;
  }
  std::erase_if(sockets_, [now](const lingering& each) { return each.deadline <= now; });
}

}  // namespace troupe::internal
