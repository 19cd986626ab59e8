#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "messages/telemetry.hpp"

namespace troupe::internal {

/// What to add to this node's clock to read the Tracker's. The quickest of the last few round trips
/// decides, and is wrong by at most half its length.
class clock_offset {
 public:
  void note(const message::clock_answer& answer, duration now) {
    const duration trip = now - answer.asked;
    // An answer that falls within its trip fits one shared clock, as on one host.
    const bool fits = answer.answered >= answer.asked && answer.answered <= now;
    trips_.emplace_back(trip, fits ? duration{} : answer.answered - answer.asked - trip / 2);
    if (trips_.size() > trips_kept)
      trips_.pop_front();
  }

  std::optional<duration> value() const {
    return trips_.empty() ? std::nullopt : std::optional{std::ranges::min(trips_).second};
  }

 private:
  static constexpr std::size_t trips_kept = 16;

  /// Each one's length, and the offset that it gave.
  std::deque<std::pair<duration, duration>> trips_;
};

}  // namespace troupe::internal
