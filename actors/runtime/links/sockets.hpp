#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "config/address.hpp"

namespace troupe::internal {

/// Never 0, and never used again.
using socket_id = std::uint64_t;

/// The literal addresses of a connection, as one of its ends sees them.
struct socket_ends {
  address dialler;
  address listener;

  std::string text() const { return to_string(dialler) + " to " + to_string(listener); }
};

/// What a link manager needs of the network: real sockets, or a simulation's. No call re-enters
/// the link manager.
class sockets {
 public:
  /// Leads to `connected` or `closed`, unless the peer never answers.
  virtual void connect(socket_id socket, const address& where) = 0;

  /// Takes as many of the bytes as there is room for, and returns their count. If that is not all,
  /// `drained` or `closed` follows.
  virtual std::size_t write(socket_id socket, std::span<const std::span<const char>> pieces) = 0;

  /// Drops the socket at once, with whatever is unsent.
  virtual void close(socket_id socket) = 0;

 protected:
  ~sockets() = default;
};

}  // namespace troupe::internal
