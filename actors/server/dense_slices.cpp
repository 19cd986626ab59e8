#include "actors/server/dense_slices.hpp"

#include <algorithm>

namespace troupe::internal {

void dense_slices::add(std::uint32_t index, slice_version content) {
  const plan& layout = setup_.job->layout;
  const bucket& whole = layout.buckets[layout.slices.at(index).bucket];
  // A lone group's steps are the slice's versions.
  const steps_by_group steps = setup_.cluster().worker_groups == 1
                                   ? steps_by_group{{0, content.version}}
                                   : setup_.first_steps;
  if (!slices_.try_emplace(index, std::move(content), whole, steps).second)
    throw failure("server {} was given slice {} twice", setup_.number, index);
}

slice_state& dense_slices::find(std::uint32_t index) {
  const auto found = slices_.find(index);
  if (found == slices_.end())
    throw failure("server {} was asked for slice {}, which it does not have", setup_.number, index);
  return found->second;
}

void dense_slices::get(std::uint32_t stub, const message::get& request) {
  find(request.slice).park({stub, request.group}, request.version);
  answer_gets(request.slice);
}

void dense_slices::add_share(std::uint32_t stub, message::update share) {
  const std::uint32_t index = share.slice;
  slice_state& state = find(index);
  state.park({stub, share.group}, share.step + 1);
  state.accumulate(std::move(share));
  answer_gets(index);
  start_update(index);
}

void dense_slices::add_factors(const message::factors& shares) {
  const range slices = setup_.job->layout.buckets.at(shares.bucket).slices;
  for (auto& [index, state] : slices_) {
    if (index < slices.first || index >= slices.end())
      continue;
    state.park({shares.stub}, shares.step + 1);
    std::size_t rank = shares.first_rank;
    for (const payload& factors : shares.by_rank)
      state.accumulate({index, shares.step, {rank++, 1}, factors, shares.weightless});
    answer_gets(index);
    start_update(index);
  }
}

void dense_slices::answer_gets(std::uint32_t index) {
  slice_state& state = find(index);
  for (const auto [stub, group] : state.take_answerable())
    self_.post(stub_at{stub},
               message::slice_values{index, state.step_of(group), state.content().values, group});
}

void dense_slices::start_update(std::uint32_t index) {
  slice_state& state = find(index);
  if (state.updating())
    return;
  // The group that is furthest behind goes first, so that none is starved.
  std::optional<group_step> next;
  step_terms next_terms;
  for (const auto& entry : setup_.first_steps) {
    const group_step at{entry.first, state.step_of(entry.first)};
    const auto terms = gate_.terms_of(at);
    if (terms && state.is_whole(at.group, terms->contributors) && (!next || at.step < next->step)) {
      next = at;
      next_terms = *terms;
    }
  }
  if (!next)
    return;
  const auto update = std::make_shared<slice_update>(state.take_update(next->group));
  self_.context().offload(
      setup_.compute_thread,
      [this, update, index, at = *next, factors = gate_.factors_of(*next, next_terms)] {
        apply(*update, index, at, factors);
      },
      [this, update, index] {
        find(index).finish_update(std::move(update->content));
        after_update_(index);
      });
}

void dense_slices::apply(slice_update& update, std::uint32_t index, group_step at,
                         const step_factors& factors) const {
  const prepared_job& job = *setup_.job;
  const auto bad = update.apply(job, index, factors, *setup_.pool);
  if (!bad)
    return;
  const parameter& tensor = job.model->parameters[*bad];
  throw failure(
      "step {}: the gradient or update of layer {} ({}) is not finite; lower "
      "train.optimizer.lr, or check the data and the starting weights",
      setup_.batch_of(at), job.model->layers[tensor.layer].name, tensor.name);
}

void dense_slices::replace_values(std::uint32_t index, payload values) {
  find(index).replace_values(std::move(values));
}

const slice_version* dense_slices::at_rest(std::uint32_t index) const {
  const auto found = slices_.find(index);
  return found == slices_.end() || found->second.updating() ? nullptr : &found->second.content();
}

std::uint64_t dense_slices::steps_applied(std::uint32_t group) const {
  std::uint64_t fewest = no_round;
  for (const auto& entry : slices_)
    fewest = std::min(fewest, entry.second.step_of(group));
  return fewest;
}

std::vector<std::uint32_t> dense_slices::missing_ranks(group_step at) const {
  const plan& layout = setup_.job->layout;
  std::vector<std::uint32_t> ranks;
  for (const auto& [index, state] : slices_) {
    if (state.step_of(at.group) != at.step || state.updating())
      continue;
    for (const std::uint32_t place : state.missing_places(at.group))
      ranks.push_back(layout.buckets[layout.slices[index].bucket].contributors[place]);
    if (!ranks.empty())
      break;
  }
  return ranks;
}

}  // namespace troupe::internal
