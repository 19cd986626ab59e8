#pragma once

#include <deque>

#include "messages/telemetry.hpp"

namespace troupe::internal {

/// Gives the counters of a node's reports their rates.
class rate_window {
 public:
  static constexpr duration length = std::chrono::seconds(3);

  /// Reports must come in the order of their times.
  void add_rates(node_report& report, duration now);

 private:
  struct past_report {
    duration when{};
    node_report report;
  };

  template <class Find>
  void rate(figure_list& figures, duration now, Find earlier_figures) const;

  /// Oldest first.
  std::deque<past_report> past_;
};

}  // namespace troupe::internal
