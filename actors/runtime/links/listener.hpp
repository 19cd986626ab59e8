#pragma once

#include <string>

#include "config/address.hpp"
#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// A listening socket. It can be made before a node's process is forked, and then outlives that
/// process: peers that dial in the meantime are answered by its successor.
class listener {
 public:
  /// Binds the first address of `where` that is this machine's, and nothing else. A failure names
  /// its owner, such as `node w1`, and the address.
  listener(const address& where, const std::string& owner);

  /// The literal address and the port that it got.
  const address& bound() const { return bound_; }

  /// Gives up the socket to the caller.
  int release() { return socket_.release(); }

 private:
  file_descriptor socket_;
  address bound_;
};

}  // namespace troupe::internal
