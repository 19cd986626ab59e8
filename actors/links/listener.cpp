#include "actors/links/listener.hpp"

#include <caf/expected.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/native_socket.hpp>
#include <cerrno>
#include <cstring>

#include "config/error.hpp"

namespace troupe::internal {

namespace network = caf::io::network;

listener::listener(const address& where, const std::string& owner) {
  // CAF's error leaves out the cause, which is still in errno.
  errno = 0;
  const auto made = network::new_tcp_acceptor_impl(where.port, where.host.c_str(), true);
  if (!made) {
    const int cause = errno;
    throw failure("{} cannot listen on {}: {}", owner, to_string(where),
                  cause == EADDRINUSE ? "the port is in use"
                  : cause == EACCES   ? "permission denied"
                  : cause == EMFILE   ? std::strerror(cause)
                                      : "that is no address of this machine");
  }
  socket_ = file_descriptor(*made);
  const auto host = network::local_addr_of_fd(*made);
  const auto port = network::local_port_of_fd(*made);
  bound_ = {host ? *host : where.host, port ? *port : where.port};
}

}  // namespace troupe::internal
