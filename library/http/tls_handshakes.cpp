#include "library/http/tls_handshakes.hpp"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <utility>

#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// A newcomer takes more than one run to be read at all.
constexpr int runs_before_rest = 4;

}  // namespace

tls_handshakes::tls_handshakes(std::chrono::seconds longest_silence)
    : longest_silence_(longest_silence), news_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!news_.is_open())
    throw failure("cannot serve HTTPS: {}", std::strerror(errno));
}

void tls_handshakes::remove(const http_client& client) {
  awake_.remove_if([&](const handshake& each) { return each.client == &client; });
}

void tls_handshakes::wake_ready() {
  if (resting_.empty())
    return;
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(news_.number(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0)))
    wake(resting_by_socket_.at(int{event.data.fd}));
  const auto now = std::chrono::steady_clock::now();
  while (!resting_.empty() && resting_.front().deadline <= now) {
    resting_.front().client->drop();
    wake(resting_.begin());
  }
}

void tls_handshakes::rest_silent() {
  polled_.clear();
  for (const handshake& each : awake_)
    polled_.push_back({each.client->socket(), POLLIN | POLLOUT, 0});
  if (polled_.empty() || ::poll(polled_.data(), polled_.size(), 0) < 0)
    return;
  auto next = awake_.begin();
  for (const pollfd& entry : polled_) {
    const auto each = next++;
    // The library may take many runs to use up a record that has already left the socket.
    const bool is_unchanged = std::exchange(each->readiness, entry.revents) == entry.revents &&
                              gnutls_record_check_pending(each->client->tls_session()) == 0;
    each->unchanged_runs = is_unchanged ? each->unchanged_runs + 1 : 0;
    const bool may_wait = entry.revents == 0 || entry.revents == POLLIN || entry.revents == POLLOUT;
    if (may_wait && each->unchanged_runs >= runs_before_rest)
      rest(each);
  }
}

void tls_handshakes::wake_all() {
  while (!resting_.empty())
    wake(resting_.begin());
}

tls_handshakes::time_point tls_handshakes::watch(std::vector<pollfd>& entries) const {
  entries.push_back({news_.number(), POLLIN, 0});
  return resting_.empty() ? time_point::max() : resting_.front().deadline;
}

void tls_handshakes::rest(place silent) {
  const int socket = silent->client->socket();
  // What the socket is ready for has not helped it, so it waits for the other.
  epoll_event awaited{.events = (silent->readiness == POLLIN ? 0U : EPOLLIN) |
                                (silent->readiness == POLLOUT ? 0U : EPOLLOUT),
                      .data = {.fd = socket}};
  if (::epoll_ctl(news_.number(), EPOLL_CTL_ADD, socket, &awaited) != 0) {
    silent->client->drop();
    return;
  }
  resting_by_socket_.emplace(socket, silent);
  silent->deadline = std::chrono::steady_clock::now() + longest_silence_;
  resting_.splice(resting_.end(), awake_, silent);
  // Its manual allows this only in a callback, for fear of threads that this daemon does not have.
  // The client is not marked as suspended, so that a newcomer may still displace it.
  MHD_suspend_connection(silent->client->connection_);
}

void tls_handshakes::wake(place resting) {
  const int socket = resting->client->socket();
  ::epoll_ctl(news_.number(), EPOLL_CTL_DEL, socket, nullptr);
  resting_by_socket_.erase(socket);
  resting->unchanged_runs = 0;
  awake_.splice(awake_.end(), resting_, resting);
  MHD_resume_connection(resting->client->connection_);
}

}  // namespace troupe::internal
