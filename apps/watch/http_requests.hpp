#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "config/address.hpp"

namespace troupe::internal {

struct http_result {
  enum class kind {
    pending,   ///< Nothing whole has come yet.
    refused,   ///< No connection could be made.
    broken,    ///< It hung up, or did not speak HTTP.
    too_long,  ///< No status is that long.
    received,
  };

  kind outcome = kind::pending;
  long code = 0;
  std::string body;
};

/// GET requests over plain HTTP that run side by side, use no proxy and follow no redirect. They
/// advance only within `wait`. Those that are still under way are cut off when it is destroyed, so
/// no server can hold up its owner.
class http_requests {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// The most descriptors that so many requests have open at once: a socket for each, and a pair
  /// more while its name is looked up. libcurl keeps another pair for itself.
  static constexpr std::size_t files_needed(std::size_t count) { return 3 * count + 2; }

  http_requests();
  http_requests(const http_requests&) = delete;
  http_requests& operator=(const http_requests&) = delete;
  ~http_requests();

  void start(const address& server, const std::string& path);

  /// Runs all requests until the first `count` have ended, or until `deadline`.
  void wait(std::size_t count, time_point deadline);

  /// Requests are numbered in the order of their start.
  const http_result& result(std::size_t number) const;

 private:
  struct state;

  std::unique_ptr<state> state_;
};

}  // namespace troupe::internal
