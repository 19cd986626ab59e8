#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/links/listener.hpp"
#include "library/http/http_client.hpp"
#include "library/http/lingering_sockets.hpp"
#include "library/http/tls_handshakes.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the library's name.
struct MHD_Daemon;

namespace troupe::internal {

using http_clock = std::chrono::steady_clock;

/// Both as PEM texts.
struct http_credentials {
  std::string certificates;
  std::string key;
};

struct http_settings {
  /// A newcomer displaces whoever has gone longest without a whole request. Besides these, the
  /// daemon may hold a quarter as many sockets, and a few more.
  std::size_t most_clients = 0;
  std::chrono::seconds longest_silence{};
  /// Of each connection. A request's headers must fit it, and each request costs its clearing.
  std::size_t buffer_bytes = 32 << 10;
  /// With these it speaks HTTPS alone.
  std::optional<http_credentials> tls;
};

/// Called once a request's headers are there. To refuse the request unread, it responds and returns
/// null, which ends the connection.
using http_handler = std::function<std::unique_ptr<http_request>(http_client&)>;

/// HTTP on one socket, for telemetry and for serving. It has no thread, and blocks on no client:
/// its owner calls `run` and `wait` in turn.
///
/// It is libmicrohttpd's, since the server of prometheus-cpp changes how the process handles
/// SIGPIPE, and gives each client one of a few threads, so that silent ones shut out the rest.
class http_daemon {
 public:
  http_daemon(listener socket, http_settings settings, http_handler handler);
  http_daemon(const http_daemon&) = delete;
  http_daemon& operator=(const http_daemon&) = delete;
  ~http_daemon();

  /// Takes each connection that is ready a step further, also those that were resumed.
  void run();

  /// Sleeps until `run` has more to do, `wake` is called, or `latest` has come.
  void wait(http_clock::time_point latest = http_clock::time_point::max());

  /// Any thread may call this one.
  void wake() const;

  /// Accepts those who have already dialled, and closes the port.
  void stop_listening();

  std::size_t client_count() const { return clients_.size() + displaced_.size(); }

 private:
  struct callbacks;
  struct connection;

  connection& admit(MHD_Connection* handle);
  void forget(connection& gone);

  const http_settings settings_;
  const http_handler handler_;
  const file_descriptor wake_;
  int listening_ = -1;
  /// The next to be displaced comes first.
  std::list<connection> clients_;
  std::list<connection> displaced_;
  lingering_sockets lingering_;
  /// Only with TLS.
  std::optional<tls_handshakes> handshakes_;
  std::vector<pollfd> watched_;
  /// What the library said as it started.
  std::string complaint_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace troupe::internal
