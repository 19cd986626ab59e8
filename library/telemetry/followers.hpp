#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <string>

namespace troupe::internal {

/// The clients that ask again and again, and are owed a last answer. Each chooses its own name.
class followers {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// One that has not asked for this long has gone. They ask every second.
  static constexpr auto longest_absence = std::chrono::seconds(3);
  static constexpr std::size_t most = 32;

  /// A newcomer displaces whoever has been away longest.
  void note(const std::string& name, time_point now) {
    last_request_[name] = now;
    if (last_request_.size() > most)
      last_request_.erase(std::ranges::min_element(last_request_, {}, &entry::second));
  }

  void forget(const std::string& name) { last_request_.erase(name); }

  bool any_may_return(time_point now) const {
    return std::ranges::any_of(
        last_request_, [now](const entry& each) { return now - each.second < longest_absence; });
  }

 private:
  using entry = std::pair<const std::string, time_point>;

  std::map<std::string, time_point> last_request_;
};

}  // namespace troupe::internal
