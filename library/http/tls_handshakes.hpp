#pragma once

#include <poll.h>

#include <chrono>
#include <list>
#include <map>
#include <vector>

#include "learning/base/file_io.hpp"
#include "library/http/http_client.hpp"

namespace troupe::internal {

/// The TLS clients that have sent no request yet. libmicrohttpd takes a handshake that waits for
/// its client to be always ready, and tries it again in every run. It would never sleep, and each
/// such client would add to the time of every request. So those that are silent are put to rest:
/// they are suspended until their socket has news.
class tls_handshakes {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// A client that has rested this long is dropped.
  explicit tls_handshakes(std::chrono::seconds longest_silence);

  void add(http_client& client) { awake_.push_back({&client}); }

  /// It has sent a request, or has gone. Does nothing for any other.
  void remove(const http_client& client);

  /// These two come before and after each run of the library.
  void wake_ready();
  void rest_silent();

  void wake_all();

  /// Appends an entry that is ready when `wake_ready` has work, and returns when it has some
  /// anyway.
  time_point watch(std::vector<pollfd>& entries) const;

 private:
  struct handshake {
    http_client* client = nullptr;
    /// What its socket was ready for after the last run, and after how many runs before that too.
    short readiness = 0;
    int unchanged_runs = 0;
    time_point deadline;
  };

  using place = std::list<handshake>::iterator;

  void rest(place silent);
  void wake(place resting);

  const std::chrono::seconds longest_silence_;
  /// An epoll set of those that rest.
  const file_descriptor news_;
  std::list<handshake> awake_;
  /// The oldest first.
  std::list<handshake> resting_;
  std::map<int, place> resting_by_socket_;
  std::vector<pollfd> polled_;
};

}  // namespace troupe::internal
