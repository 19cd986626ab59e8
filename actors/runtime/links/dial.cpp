#include "actors/runtime/links/dial.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "actors/runtime/links/socket_address.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// What RFC 8305 recommends between two attempts.
constexpr duration longest_head_start = std::chrono::milliseconds(250);

/// Connections that are being made, of which one is wanted.
class dial_attempts {
 public:
  bool empty() const { return sockets_.empty(); }

  /// The first failure's cause, unless one of the addresses refused, which says more.
  int cause() const { return cause_; }

  /// Returns whether it is under way.
  bool begin(const addrinfo& target) {
    file_descriptor socket(
        ::socket(target.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket.is_open() || (::connect(socket.number(), target.ai_addr, target.ai_addrlen) != 0 &&
                              errno != EINPROGRESS)) {
      note(errno);
      return false;
    }
    sockets_.push_back(std::move(socket));
    return true;
  }

  /// Waits until one of them ends, and returns it if it is connected.
  file_descriptor await(duration timeout) {
    std::vector<pollfd> waits;
    waits.reserve(sockets_.size());
    for (const file_descriptor& socket : sockets_)
      waits.push_back({socket.number(), POLLOUT, 0});
    const auto wait_ms = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<duration>(timeout, {}, std::chrono::minutes(1)));
    ::poll(waits.data(), waits.size(), static_cast<int>(wait_ms.count()));
    const auto ended =
        std::ranges::find_if(waits, [](const pollfd& wait) { return wait.revents != 0; });
    if (ended == waits.end())
      return file_descriptor();
    const auto place = sockets_.begin() + (ended - waits.begin());
    file_descriptor socket = std::move(*place);
    sockets_.erase(place);
    int outcome = 0;
    socklen_t size = sizeof outcome;
    ::getsockopt(socket.number(), SOL_SOCKET, SO_ERROR, &outcome, &size);
    if (outcome == 0)
      return socket;
    note(outcome);
    return file_descriptor();
  }

 private:
  void note(int cause) {
    if (cause_ == 0 || cause == ECONNREFUSED)
      cause_ = cause;
  }

  std::vector<file_descriptor> sockets_;
  int cause_ = 0;
};

}  // namespace

dial_result dial_any_address(const address& where, duration timeout) {
  const host_lookup named(where, SOCK_STREAM);
  const std::vector<const addrinfo*>& targets = named.addresses();
  if (targets.empty())
    return {file_descriptor(), named.problem()};
  const duration head_start =
      std::min(longest_head_start, timeout / static_cast<duration::rep>(2 * targets.size()));
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  dial_attempts attempts;
  for (auto next = targets.begin(); next != targets.end() || !attempts.empty();) {
    if (next != targets.end() && !attempts.begin(**next++))
      continue;
    const duration left = deadline - std::chrono::steady_clock::now();
    file_descriptor socket = attempts.await(next != targets.end() ? head_start : left);
    if (socket.is_open())
      return {std::move(socket)};
    if (left <= duration{})
      return {file_descriptor(), "no answer for " + format_duration(timeout)};
  }
  return {file_descriptor(), socket_problem(attempts.cause())};
}

}  // namespace troupe::internal
