#include "actors/server/slice_state.hpp"

#include <algorithm>
#include <mutex>

#include "learning/kernels/threads.hpp"
#include "learning/plan/sum_tree.hpp"
#include "messages/gradients.hpp"

namespace troupe::internal {
namespace {

/// Fewer elements are updated before a second thread would have begun.
constexpr std::size_t least_shared_update = 16384;

}  // namespace

payload sum_of(const std::vector<message::update>& shares, buffer_pool& pool) {
  std::vector<gradient_share> parts;
  parts.reserve(shares.size());
  for (const message::update& share : shares)
    parts.push_back({share.ranks, share.gradient});
  const precision format = shares.front().format;
  return to_float32(sum_of(parts, format, pool), format, pool);
}

std::optional<std::size_t> slice_update::apply(const prepared_job& job, const slice& part,
                                               const step_factors& factors, buffer_pool& pool) {
  ++content.version;
  if (shares.empty())
    return std::nullopt;
  // Checkpoints and tables number updates by steps, so this one counts even if it moves nothing.
  ++content.updates;
  if (shares.front().weightless)
    return std::nullopt;
  const payload gradient = sum_of(shares, pool);
  shares.clear();
  for (payload& field : content.state) {
    // A checkpoint that is still being written keeps the old buffer.
    if (!field.unique())
      field = pool.copy_of(field.view<float>());
  }
  payload next = pool.allocate<float>(part.elements.count);
  use_kernel_threads(
      part.elements.count < least_shared_update ? 1 : job.spec.cluster.threads_per_worker);
  std::mutex mutex;
  std::optional<std::size_t> at_fault;
  const auto work = [&](range own) {
    std::vector<float*> state(content.state.size());
    for (const piece& whole : part.pieces) {
      const range run = overlap({whole.offset, whole.elements.count}, own);
      if (run.count == 0)
        continue;
      for (std::size_t field = 0; field < state.size(); ++field)
        state[field] = content.state[field].writable<float>().data() + run.first;
      if (!job.policy.apply(job.model->parameters[whole.parameter], factors,
                            {content.updates, gradient.view<float>().subspan(run.first, run.count),
                             content.values.view<float>().data() + run.first,
                             next.writable<float>().data() + run.first, state})) {
        const std::lock_guard lock(mutex);
        at_fault = std::min(at_fault.value_or(whole.parameter), whole.parameter);
      }
    }
  };
  share_among_threads(part.elements.count, std::cref(work));
  if (at_fault)
    return at_fault;
  content.values = std::move(next);
  return std::nullopt;
}

slice_state::slice_state(message::put creation, std::uint32_t contributors,
                         const group_steps& groups)
    : contributors_(contributors),
      content_{creation.version, creation.updates, std::move(creation.values),
               std::move(creation.state)} {
  for (const auto& [group, step] : groups)
    groups_[group].step = step;
}

void slice_state::accumulate(message::update share) {
  if (!is_subtree(share.ranks, contributors_) ||
      share.gradient.size() != content_.values.view<float>().size() * bytes_each(share.format))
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
  slice_update update{
      {content_.version, content_.updates, content_.values, std::move(content_.state)},
      shares_of(group)};
  groups_.at(group).shares.erase(step_of(group));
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
