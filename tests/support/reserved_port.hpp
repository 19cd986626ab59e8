#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "actors/runtime/links/socket_address.hpp"
#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// A loopback port that is bound but does not listen. A node can still listen on it, since both set
/// SO_REUSEADDR, but while this lives the kernel picks it for nobody else.
class reserved_port {
 public:
  reserved_port() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const int on = 1;
    sockaddr_in any_port{};
    any_port.sin_family = AF_INET;
    any_port.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (::setsockopt(socket_.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        ::bind(socket_.number(), reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port) !=
            0)
      throw std::system_error(errno, std::generic_category(), "cannot reserve a port");
  }

  int number() const { return own_end_of(socket_.number()).port; }

 private:
  file_descriptor socket_;
};

}  // namespace troupe::internal
