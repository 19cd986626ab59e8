#include "actors/barrier/quorum.hpp"

#include <algorithm>

namespace troupe::internal {

void add_each(const std::vector<double>& terms, std::vector<double>& sums) {
  sums.resize(std::max(sums.size(), terms.size()));
  std::transform(terms.begin(), terms.end(), sums.begin(), sums.begin(), std::plus<>{});
}

quorum::quorum(std::uint32_t members, std::uint64_t first_round)
    : members_(members), next_round_(first_round) {
  for (std::uint32_t member = 0; member < members; ++member)
    live_.insert(member);
}

void quorum::arrive(std::uint32_t member, const message::arrive& arrival) {
  if (!live_.contains(member))
    throw failure("round {}: worker {} arrived at the barrier, but {}", arrival.round, member,
                  member < members_ ? "it has completed" : "it is no member");
  if (arrival.round < next_round_)
    return;
  auto& round = arrivals_[arrival.round];
  if (!round.empty() && round.begin()->second.kind != arrival.kind)
    throw failure("round {}: workers {} and {} disagree on whether gradients were sent",
                  arrival.round, round.begin()->first, member);
  round.emplace(member, arrival);
}

void quorum::complete(std::uint32_t member) {
  if (member >= members_)
    throw failure("worker {} completed at the barrier, but it is no member", member);
  live_.erase(member);
}

std::vector<std::uint32_t> quorum::missing() const {
  const auto round = arrivals_.find(next_round_);
  std::vector<std::uint32_t> absent;
  for (const std::uint32_t member : live_) {
    if (round == arrivals_.end() || !round->second.contains(member))
      absent.push_back(member);
  }
  return absent;
}

bool quorum::next_is_full() const {
  const auto round = arrivals_.find(next_round_);
  return round != arrivals_.end() && round->second.size() >= live_.size() && missing().empty();
}

std::optional<full_round> quorum::take() {
  if (!next_is_full())
    return std::nullopt;
  const auto arrived = std::move(arrivals_.extract(next_round_).mapped());
  full_round round{next_round_++, arrived.begin()->second.kind,
                   static_cast<std::uint32_t>(arrived.size())};
  for (const auto& entry : arrived) {
    round.totals += entry.second.totals;
    add_each(entry.second.layer_squares, round.layer_squares);
    if (!entry.second.ranked.empty())
      round.ranked.push_back(entry.second.ranked);
  }
  return round;
}

}  // namespace troupe::internal
