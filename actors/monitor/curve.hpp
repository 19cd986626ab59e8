#pragma once

#include "actors/monitor/view.hpp"

namespace troupe::internal {

/// Evenly spread points of a series of any length, from its first to its newest.
class curve {
 public:
  static constexpr std::size_t most_points = 512;

  void add(curve_point point) {
    if (newest_is_extra_)
      points_.pop_back();
    if (points_.size() == most_points)
      keep_every_second();
    newest_is_extra_ = added_++ % stride_ != 0;
    points_.push_back(std::move(point));
  }

  const std::vector<curve_point>& points() const { return points_; }

 private:
  void keep_every_second() {
    for (std::size_t index = 1; index < most_points / 2; ++index)
      points_[index] = std::move(points_[2 * index]);
    points_.resize(most_points / 2);
    stride_ *= 2;
  }

  std::vector<curve_point> points_;
  std::uint64_t added_ = 0;
  std::uint64_t stride_ = 1;
  bool newest_is_extra_ = false;
};

}  // namespace troupe::internal
