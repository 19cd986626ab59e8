#pragma once

#include <cstdint>
#include <string>
#include <vector>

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

/// What a link manager needs of the network: CAF's sockets, or a simulation's. No call re-enters
/// the link manager.
class sockets {
 public:
  /// Leads to `connected` or `closed`, unless the peer never answers.
  virtual void connect(socket_id socket, const address& where) = 0;

  /// Bytes appended here go out after `flush`, and `drained` follows.
  virtual std::vector<char>& output(socket_id socket) = 0;
  virtual void flush(socket_id socket) = 0;

  /// Drops the socket at once, with whatever is unsent.
  virtual void close(socket_id socket) = 0;

 protected:
  ~sockets() = default;
};

}  // namespace troupe::internal
