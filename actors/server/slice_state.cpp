#include "actors/server/slice_state.hpp"

#include <algorithm>
#include <cmath>

#include "learning/plan/sum_tree.hpp"

namespace troupe::internal {
namespace {

payload sum_of(const std::vector<message::update>& shares, buffer_pool& pool) {
  if (shares.size() == 1)
    return shares.front().gradient;
  std::vector<partial_sum> parts;
  parts.reserve(shares.size());
  for (const message::update& share : shares)
    parts.push_back({share.ranks, share.gradient.view<float>()});
  payload sum = pool.allocate<float>(parts.front().values.size());
  sum_along_tree(parts, sum.writable<float>());
  return sum;
}

std::size_t first_not_finite(const std::vector<payload>& arrays) {
  for (const payload& array : arrays) {
    const auto values = array.view<float>();
    const auto found = std::find_if(values.begin(), values.end(),
                                    [](float value) { return !std::isfinite(value); });
    if (found != values.end())
      return static_cast<std::size_t>(found - values.begin());
  }
  return 0;
}

}  // namespace

std::optional<std::size_t> slice_update::apply(const optimizer& rule, buffer_pool& pool) {
  ++content.version;
  if (shares.empty())
    return std::nullopt;
  // Checkpoints and tables number updates by steps, so this one counts even if it moves nothing.
  ++content.updates;
  if (shares.front().weightless)
    return std::nullopt;
  const payload gradient = sum_of(shares, pool);
  shares.clear();
  std::vector<float*> state;
  for (payload& field : content.state) {
    // A checkpoint that is still being written keeps the old buffer.
    if (!field.unique())
      field = pool.copy_of(field.view<float>());
    state.push_back(field.writable<float>().data());
  }
  payload next = pool.allocate<float>(gradient.view<float>().size());
  const bool finite =
      rule.apply({content.updates, gradient.view<float>(), content.values.view<float>().data(),
                  next.writable<float>().data(), state});
  content.values = std::move(next);
  if (finite)
    return std::nullopt;
  std::vector<payload> suspects{gradient, content.values};
  suspects.insert(suspects.end(), content.state.begin(), content.state.end());
  return first_not_finite(suspects);
}

slice_state::slice_state(message::put creation, std::uint32_t workers)
    : workers_(workers),
      size_(creation.values.size()),
      content_{creation.version, creation.updates, std::move(creation.values),
               std::move(creation.state)} {}

void slice_state::accumulate(message::update share) {
  if (!is_subtree(share.ranks, workers_) || share.gradient.size() != size_)
    throw failure("step {}: slice {} got a gradient of {} bytes for {} ranks from {} on",
                  share.step, share.slice, share.gradient.size(), share.ranks.count,
                  share.ranks.first);
  if (share.step < version() + (updating_ ? 1 : 0))
    return;
  auto& step = shares_[share.step];
  for (const auto& entry : step) {
    const range held = entry.second.ranks;
    if (held != share.ranks && overlap(held, share.ranks).count > 0)
      throw failure("step {}: slice {} got the gradient of rank {} in two different sums",
                    share.step, share.slice, overlap(held, share.ranks).first);
  }
  const std::size_t first_rank = share.ranks.first;
  step.emplace(first_rank, std::move(share));
}

std::optional<slice_update> slice_state::take_update(
    std::optional<std::uint32_t> poured_contributors) {
  if (updating_)
    return std::nullopt;
  auto& step = shares_[version()];
  std::size_t covered = 0;
  for (const auto& entry : step)
    covered += entry.second.ranks.count;
  if (covered < poured_contributors.value_or(workers_))
    return std::nullopt;
  slice_update update{
      {content_.version, content_.updates, std::move(content_.values), std::move(content_.state)}};
  for (auto& entry : step)
    update.shares.push_back(std::move(entry.second));
  shares_.erase(version());
  updating_ = true;
  return update;
}

void slice_state::finish_update(slice_version next) {
  content_ = std::move(next);
  updating_ = false;
}

void slice_state::park(std::uint32_t stub, std::uint64_t version) {
  parked_.emplace(version, stub);
}

std::vector<std::uint32_t> slice_state::take_answerable() {
  std::vector<std::uint32_t> stubs;
  while (!updating_ && !parked_.empty() && parked_.begin()->first <= version()) {
    const std::uint32_t stub = parked_.extract(parked_.begin()).mapped();
    if (std::find(stubs.begin(), stubs.end(), stub) == stubs.end())
      stubs.push_back(stub);
  }
  return stubs;
}

std::vector<std::uint32_t> slice_state::missing_ranks() const {
  std::vector<std::uint32_t> missing;
  const auto step = shares_.find(version());
  for (std::uint32_t rank = 0; rank < workers_ && !updating_; ++rank) {
    const auto covers = [&](const auto& entry) {
      return overlap(entry.second.ranks, {rank, 1}).count > 0;
    };
    if (step == shares_.end() || std::none_of(step->second.begin(), step->second.end(), covers))
      missing.push_back(rank);
  }
  return missing;
}

}  // namespace troupe::internal
