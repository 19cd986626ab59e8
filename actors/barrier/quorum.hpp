#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "messages/rounds.hpp"

namespace troupe::internal {

/// A round at which every live member has arrived.
struct full_round {
  std::uint64_t number = 0;
  round_kind kind = round_kind::send;
  std::uint32_t arrivals = 0;
  /// Added in rank order, whatever the order of arrival.
  loss_totals totals;
  /// In rank order too.
  std::vector<payload> ranked;
  std::vector<double> layer_squares;
};

/// Adds `terms` to `sums` one by one, and lengthens `sums` if need be.
void add_each(const std::vector<double>& terms, std::vector<double>& sums);

/// Who has arrived at which round. Rounds fill in order, and a member may run several ahead.
class quorum {
 public:
  quorum(std::uint32_t members, std::uint64_t first_round);

  /// A repeat counts once. An unknown or completed member is an error.
  void arrive(std::uint32_t member, const message::arrive& arrival);

  /// Removes a member for good, which may fill a round. Its arrivals still count.
  void complete(std::uint32_t member);

  const std::set<std::uint32_t>& live() const { return live_; }

  /// The first round that has not been taken.
  std::uint64_t next_round() const { return next_round_; }

  /// The live members that have not arrived at it.
  std::vector<std::uint32_t> missing() const;

  /// Whether somebody has arrived at it, and nobody is missing.
  bool next_is_full() const;

  /// Takes it, if it is full.
  std::optional<full_round> take();

 private:
  std::uint32_t members_;
  std::set<std::uint32_t> live_;
  std::uint64_t next_round_;
  std::map<std::uint64_t, std::map<std::uint32_t, message::arrive>> arrivals_;
};

}  // namespace troupe::internal
