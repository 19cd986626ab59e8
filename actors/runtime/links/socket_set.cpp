#include "actors/runtime/links/socket_set.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "actors/runtime/links/socket_address.hpp"
#include "actors/runtime/log.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

/// What events of the listening socket carry, since no connection has it.
constexpr socket_id port_id = 0;

/// From one socket. What has already arrived is read together, so that its answers share a write.
constexpr std::size_t most_read_in_a_poll = std::size_t{512} * 1024;

bool may_succeed_later(int cause) {
  return cause == EAGAIN || cause == EINTR;
}

}  // namespace

socket_set::socket_set() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_.is_open())
    throw explained(failure("cannot watch sockets: {}", std::generic_category().message(errno)));
}

bool socket_set::watch(int operation, const file_descriptor& file, socket_id id,
                       std::uint32_t events) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  return ::epoll_ctl(epoll_.number(), operation, file.number(), &event) == 0;
}

void socket_set::listen(listener port) {
  port_ = file_descriptor(port.release());
  ::fcntl(port_.number(), F_SETFL, ::fcntl(port_.number(), F_GETFL) | O_NONBLOCK);
  resume_listening();
}

void socket_set::close_port() {
  if (!port_.is_open())
    return;
  watch(EPOLL_CTL_DEL, port_, port_id, 0);
  ::shutdown(port_.number(), SHUT_RDWR);
  port_ = file_descriptor();
}

void socket_set::resume_listening() {
  if (port_.is_open() && !is_accepting_)
    is_accepting_ = watch(EPOLL_CTL_ADD, port_, port_id, EPOLLIN);
}

bool socket_set::add(socket_id id, file_descriptor socket) {
  const int on = 1;
  ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (!watch(EPOLL_CTL_ADD, socket, id, EPOLLIN))
    return false;
  open_[id] = {std::move(socket)};
  return true;
}

void socket_set::close(socket_id id) {
  const auto found = open_.find(id);
  if (found == open_.end())
    return;
  // Closing alone would do neither while a forked child holds the socket.
  watch(EPOLL_CTL_DEL, found->second.file, id, 0);
  ::shutdown(found->second.file.number(), SHUT_RDWR);
  open_.erase(found);
}

void socket_set::await_room(socket_id id, open_socket& socket, bool awaits) {
  if (std::exchange(socket.awaits_room, awaits) != awaits)
    watch(EPOLL_CTL_MOD, socket.file, id, awaits ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

std::size_t socket_set::write(socket_id id, std::span<const std::span<const char>> pieces) {
  const auto found = open_.find(id);
  if (found == open_.end() || found->second.awaits_room)
    return 0;
  std::array<iovec, 64> parts;
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = std::min(pieces.size(), parts.size())};
  std::size_t size = 0;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    size += pieces[index].size();
    if (index < parts.size())
      parts[index] = {const_cast<char*>(pieces[index].data()), pieces[index].size()};
  }
  const int number = found->second.file.number();
  const ssize_t result = ::sendmsg(number, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
  // Reading reports the end, once it has passed on what the peer sent before.
  if (result < 0 && !may_succeed_later(errno))
    ::shutdown(number, SHUT_RDWR);
  const auto written = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  await_room(id, found->second, written < size);
  return written;
}

bool socket_set::poll(link_manager& manager) {
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(epoll_.number(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
    const socket_id id = event.data.u64;
    if (id == port_id) {
      accept(manager);
      continue;
    }
    bool is_readable = (event.events & ~EPOLLOUT) != 0;
    for (std::size_t total = 0; is_readable && total < most_read_in_a_poll;) {
      const std::size_t bytes = read(id, manager);
      is_readable = bytes > 0;
      total += bytes;
    }
    if (const auto found = open_.find(id); found != open_.end() && (event.events & EPOLLOUT) != 0) {
      await_room(id, found->second, false);
      manager.drained(id);
    }
  }
  return count > 0;
}

void socket_set::accept(link_manager& manager) {
  file_descriptor socket(::accept4(port_.number(), nullptr, nullptr, SOCK_CLOEXEC));
  if (socket.is_open()) {
    const socket_id id =
        manager.accepted({other_end_of(socket.number()), own_end_of(socket.number())});
    if (!add(id, std::move(socket)))
      manager.closed(id, socket_problem(errno));
    return;
  }
  const int cause = errno;
  if (may_succeed_later(cause) || cause == ECONNABORTED)
    return;
  // The port would stay readable, and keep the loop spinning.
  watch(EPOLL_CTL_DEL, port_, port_id, 0);
  is_accepting_ = false;
  if (cause == EINVAL) {
    close_port();
    log_warning("this node's port was closed from outside, so no node can link with it again");
  }
}

std::size_t socket_set::read(socket_id id, link_manager& manager) {
  const auto found = open_.find(id);
  if (found == open_.end())
    return 0;
  const read_plan plan = manager.next_read(id);
  read_buffer_.resize(std::max(read_buffer_.size(), plan.buffered));
  std::array parts{iovec{plan.destination.data(), plan.destination.size()},
                   iovec{read_buffer_.data(), plan.buffered}};
  const std::span used = std::span{parts}.last(plan.destination.empty() ? 1 : 2);
  msghdr message{.msg_iov = used.data(), .msg_iovlen = used.size()};
  const ssize_t result = ::recvmsg(found->second.file.number(), &message, MSG_DONTWAIT);
  if (result <= 0) {
    if (result == 0 || !may_succeed_later(errno))
      manager.closed(id, "its connection closed");
    return 0;
  }
  const auto count = static_cast<std::size_t>(result);
  const std::size_t in_place = std::min(count, plan.destination.size());
  if (in_place > 0)
    manager.received(id, plan.destination.first(in_place));
  if (count > in_place)
    manager.received(id, std::span{read_buffer_}.first(count - in_place));
  return count == plan.destination.size() + plan.buffered ? count : 0;
}

}  // namespace troupe::internal
