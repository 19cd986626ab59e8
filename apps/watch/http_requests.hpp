#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "config/address.hpp"

namespace troupe::internal {

struct http_answer {
  enum class kind {
    pending,   ///< Nothing whole has come yet.
    refused,   ///< No connection could be made.
    broken,    ///< It hung up, or did not speak HTTP.
    too_long,  ///< No status is that long.
    received,
  };

  kind outcome = kind::pending;
  int code = 0;
  std::string body;
};

/// GET requests that run side by side, and never through a proxy. Those that are still under way
/// are cut off when it is destroyed, so no server can hold up its owner.
class http_requests {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  http_requests() = default;
  http_requests(const http_requests&) = delete;
  http_requests& operator=(const http_requests&) = delete;
  ~http_requests();

  void start(const address& server, const std::string& path);

  /// Waits until the first `count` requests have ended, or until `deadline`.
  void wait(std::size_t count, time_point deadline) const;

  /// Requests are numbered in the order of their start.
  http_answer reply(std::size_t number) const;

 private:
  struct exchange;

  std::vector<std::shared_ptr<exchange>> exchanges_;
  std::vector<std::thread> threads_;
};

}  // namespace troupe::internal
