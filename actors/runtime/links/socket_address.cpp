#include "actors/runtime/links/socket_address.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "config/shortage.hpp"

namespace troupe::internal {
namespace {

address end_of_socket(int socket, decltype(&::getsockname) ask) {
  sockaddr_storage storage{};
  auto* const end = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(socket, end, &size) != 0 ||
      ::getnameinfo(end, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return {};
  return {host.data(), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

}  // namespace

host_lookup::host_lookup(const address& where, int socket_type) {
  addrinfo wanted{};
  wanted.ai_socktype = socket_type;
  addrinfo* found = nullptr;
  errno = 0;
  const int status =
      ::getaddrinfo(where.host.c_str(), std::to_string(where.port).c_str(), &wanted, &found);
  const int cause = errno;
  first_.reset(found);
  for (; found != nullptr; found = found->ai_next)
    addresses_.push_back(found);
  if (status == 0)
    return;
  if (status == EAI_SYSTEM || cause == EMFILE)
    problem_ = socket_problem(cause);
  else if (!zone_of(where.host).empty())
    problem_ = "its zone is no interface of this machine";
  else
    problem_ = std::string("its host name is not known: ") + ::gai_strerror(status);
}

address own_end_of(int socket) {
  return end_of_socket(socket, ::getsockname);
}

address other_end_of(int socket) {
  return end_of_socket(socket, ::getpeername);
}

std::string socket_problem(int number) {
  return explained(std::system_error(number, std::generic_category())).what();
}

}  // namespace troupe::internal
