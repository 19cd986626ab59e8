#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "config/error.hpp"

namespace troupe::internal {

/// The store did not answer, or answered that it cannot serve now. A write that ends so may have
/// taken effect, or may still take effect later.
class store_away : public error {
 public:
  explicit store_away(const std::string& cause) : error(error_kind::failure, cause) {}
};

/// How long a call to a store keeps trying. The functions are called on the caller's thread.
struct patience {
  static constexpr std::chrono::milliseconds forever = std::chrono::hours(24 * 365);

  /// A request is repeated, with backoff, until this long after it first failed. With zero it is
  /// tried once, and nothing sleeps.
  std::chrono::milliseconds retry_for = std::chrono::minutes(2);

  /// An attempt fails once no byte has moved for this long.
  std::chrono::milliseconds silence = std::chrono::seconds(20);

  /// Hears the cause when an attempt fails or is slow, and then "" when the store has answered.
  std::function<void(const std::string& cause)> on_trouble = {};

  /// Asked several times a second during any wait. If true, the call ends with `store_away`.
  std::function<bool()> is_cancelled = {};

  /// Calls `attempt` until it throws no `store_away`, or else throws the last of those.
  void retry(const std::function<void()>& attempt) const;
};

}  // namespace troupe::internal
