#pragma once

#include <netdb.h>

#include <memory>
#include <string>
#include <vector>

#include "config/address.hpp"

namespace troupe::internal {

/// Every address of a host, in the resolver's order. Making one blocks while a name is looked up.
class host_lookup {
 public:
  /// `socket_type` is `SOCK_STREAM` or `SOCK_DGRAM`.
  host_lookup(const address& where, int socket_type);

  const std::vector<const addrinfo*>& addresses() const { return addresses_; }

  /// Why there are none.
  const std::string& problem() const { return problem_; }

 private:
  std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> first_{nullptr, ::freeaddrinfo};
  std::vector<const addrinfo*> addresses_;
  std::string problem_;
};

/// The literal addresses of a socket's two ends, with the zone of a link-local one. The host is
/// empty if the socket has no such end.
address own_end_of(int socket);
address other_end_of(int socket);

/// What the `errno` of a call on a socket means to a user.
std::string socket_problem(int number);

}  // namespace troupe::internal
