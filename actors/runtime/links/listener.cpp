#include "actors/runtime/links/listener.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "actors/runtime/links/socket_address.hpp"
#include "config/error.hpp"

namespace troupe::internal {
namespace {

/// Returns 0, or the error's number.
int bind_and_listen(const addrinfo& own, file_descriptor& socket) {
  const int number = ::socket(own.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (number < 0)
    return errno;
  socket = file_descriptor(number);
  const int on = 1;
  const int off = 0;
  ::setsockopt(number, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // So that `::` takes IPv4 too, whatever the system's default.
  if (own.ai_family == AF_INET6)
    ::setsockopt(number, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  return ::bind(number, own.ai_addr, own.ai_addrlen) == 0 && ::listen(number, SOMAXCONN) == 0
             ? 0
             : errno;
}

}  // namespace

listener::listener(const address& where, const std::string& owner) {
  const host_lookup named(where, SOCK_STREAM);
  std::string problem =
      named.addresses().empty() ? named.problem() : "that is no address of this machine";
  for (const addrinfo* own : named.addresses()) {
    const int cause = bind_and_listen(*own, socket_);
    if (cause == 0) {
      bound_ = own_end_of(socket_.number());
      return;
    }
    // Past a port that is in use, those who dial the name would reach its user first.
    if (cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT) {
      problem = cause == EADDRINUSE ? "the port is in use" : socket_problem(cause);
      break;
    }
  }
  throw failure("{} cannot listen on {}: {}", owner, to_string(where), problem);
}

}  // namespace troupe::internal
