#include "actors/server/slice_state.hpp"

#include <algorithm>

#include "learning/kernels/linear_products.hpp"
#include "learning/plan/sum_tree.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {

slice_state::slice_state(slice_version content, const bucket& whole, const steps_by_group& groups)
    : bucket_(whole),
      contributors_(static_cast<std::uint32_t>(whole.contributors.size())),
      content_(std::move(content)) {
  for (const auto& [group, step] : groups)
    groups_[group].step = step;
}

bool slice_state::has_right_size(const message::update& share) const {
  if (bucket_.factored)
    return share.gradient.size() % (factor_width(*bucket_.factored) * sizeof(float)) == 0;
  return share.format == bucket_.gradient_format &&
         share.gradient.size() == content_.values.view<float>().size() * bytes_each(share.format);
}

void slice_state::accumulate(message::update share) {
  if (!is_subtree(share.ranks, contributors_) || !has_right_size(share))
    throw failure("step {}: slice {} got a gradient of {} bytes for {} ranks from {} on",
                  share.step, share.slice, share.gradient.size(), share.ranks.count,
                  share.ranks.first);
  group_record& record = groups_.at(share.group);
  if (share.step < record.step + (updating_for_ == share.group ? 1 : 0))
    return;
  auto& step = record.shares[share.step];
  for (const auto& entry : step) {
    const range held = entry.second.ranks;
    if (held != share.ranks && overlap(held, share.ranks).count > 0)
      throw failure("step {}: slice {} got the gradient of rank {} in two different sums",
                    share.step, share.slice, overlap(held, share.ranks).first);
  }
  const std::size_t first_rank = share.ranks.first;
  step.emplace(first_rank, std::move(share));
}

bool slice_state::is_whole(std::uint32_t group,
                           std::optional<std::uint32_t> poured_contributors) const {
  const group_record& record = groups_.at(group);
  std::size_t covered = 0;
  if (const auto step = record.shares.find(record.step); step != record.shares.end()) {
    for (const auto& entry : step->second)
      covered += entry.second.ranks.count;
  }
  return covered >= std::min(poured_contributors.value_or(contributors_), contributors_);
}

std::vector<message::update> slice_state::shares_of(std::uint32_t group) const {
  const group_record& record = groups_.at(group);
  std::vector<message::update> shares;
  if (const auto step = record.shares.find(record.step); step != record.shares.end()) {
    for (const auto& entry : step->second)
      shares.push_back(entry.second);
  }
  return shares;
}

slice_update slice_state::take_update(std::uint32_t group) {
  group_record& record = groups_.at(group);
  slice_update update{
      {content_.version, content_.updates, content_.values, std::move(content_.state)},
      {},
      std::move(record.measured)};
  if (auto step = record.shares.extract(record.step)) {
    update.shares.reserve(step.mapped().size());
    for (auto& entry : step.mapped())
      update.shares.push_back(std::move(entry.second));
  }
  updating_for_ = group;
  return update;
}

void slice_state::finish_update(slice_version next) {
  content_ = std::move(next);
  ++groups_.at(*std::exchange(updating_for_, std::nullopt)).step;
}

void slice_state::park(parked_get asker, std::uint64_t version) {
  groups_.at(asker.group).parked.emplace(version, asker.stub);
}

std::vector<slice_state::parked_get> slice_state::take_answerable() {
  std::vector<parked_get> askers;
  for (auto& [group, record] : groups_) {
    const auto first_of_group = static_cast<std::ptrdiff_t>(askers.size());
    while (!updating() && !record.parked.empty() && record.parked.begin()->first <= record.step) {
      const std::uint32_t stub = record.parked.extract(record.parked.begin()).mapped();
      if (std::ranges::count(askers.begin() + first_of_group, askers.end(), stub,
                             &parked_get::stub) == 0)
        askers.push_back({stub, group});
    }
  }
  return askers;
}

std::vector<std::uint32_t> slice_state::missing_places(std::uint32_t group) const {
  std::vector<std::uint32_t> missing;
  const std::vector<message::update> shares = shares_of(group);
  for (std::uint32_t place = 0; place < contributors_; ++place) {
    if (std::ranges::none_of(shares, [place](const message::update& share) {
          return overlap(share.ranks, {place, 1}).count > 0;
        }))
      missing.push_back(place);
  }
  return missing;
}

}  // namespace troupe::internal
