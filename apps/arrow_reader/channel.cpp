#include "apps/arrow_reader/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace troupe::arrow_reader {
namespace {

void receive_all(void* out, std::size_t size, int& descriptor) {
  for (iovec rest{out, size}; rest.iov_len > 0;) {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const ssize_t count = ::recvmsg(STDIN_FILENO, &message, 0);
    if (count < 0 && errno == EINTR)
      continue;
    if (count <= 0)
      std::_Exit(0);
    if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message))
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
  }
}

void send_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(STDIN_FILENO, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EINTR)
      std::_Exit(0);
  }
}

}  // namespace

request receive_request() {
  request received;
  protocol::frame_header header;
  receive_all(&header, sizeof header, received.descriptor);
  if (header.version != protocol::version) {
    // Any frame tells Troupe that the versions differ.
    send_frame(protocol::frame_kind::refusal, {});
    std::_Exit(1);
  }
  protocol::require(header.size <= protocol::most_frame_bytes, "a request is too large");
  received.kind = header.kind;
  received.content.resize(header.size);
  receive_all(received.content.data(), header.size, received.descriptor);
  return received;
}

void send_frame(protocol::frame_kind kind, std::string_view content) {
  const protocol::frame_header header{.kind = kind,
                                      .size = static_cast<std::uint32_t>(content.size())};
  send_all({reinterpret_cast<const char*>(&header), sizeof header});
  send_all(content);
}

/// PR_SET_PDEATHSIG would end it with the thread that started it. The socket alone is not enough,
/// since a fork of the parent keeps it open.
void exit_with_parent() {
  ucred peer{};
  socklen_t size = sizeof peer;
  protocol::require(::getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0,
                    "troupe starts this program, to read Parquet and Arrow files");
  std::thread([maker = peer.pid, parent = ::getppid()] {
    // The two differ if a script stands between, or if the parent has died already.
    const auto parent_lives = [&] {
      return ::getppid() == parent && (::kill(maker, 0) == 0 || errno != ESRCH);
    };
    pollfd watched{STDIN_FILENO, POLLRDHUP, 0};
    while (parent_lives() && ::poll(&watched, 1, 200) <= 0) {
    }
    std::_Exit(0);
  }).detach();
}

}  // namespace troupe::arrow_reader
