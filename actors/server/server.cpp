#include "actors/server/server.hpp"

#include <algorithm>

#include "actors/server/slice_storage.hpp"

namespace troupe::internal {

server::server(training_setup setup, std::uint32_t number, executor& lane, executor& storage)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      number_(number),
      lane_(lane),
      storage_(storage) {}

void server::on(actor_address from, message::load /*order*/) {
  const auto loaded = std::make_shared<std::vector<message::put>>();
  shell().offload(
      lane_, [this, loaded] { *loaded = load_slices(setup_, number_); },
      [this, loaded, from] {
        for (message::put& creation : *loaded)
          on(from, std::move(creation));
        post(trainer_at{from.index}, message::loaded{});
      });
}

void server::on(actor_address /*from*/, message::put creation) {
  const std::uint32_t index = creation.slice;
  if (!slices_.try_emplace(index, std::move(creation), setup_.job->layout.settings.workers).second)
    throw failure("server {} was given slice {} twice", number_, index);
}

slice_state& server::find(std::uint32_t index) {
  const auto found = slices_.find(index);
  if (found == slices_.end())
    throw failure("server {} was asked for slice {}, which it does not have", number_, index);
  return found->second;
}

void server::on(actor_address from, message::get request) {
  find(request.slice).park(from.index, request.version);
  answer(request.slice);
}

void server::on(actor_address from, message::update share) {
  const std::uint32_t index = share.slice;
  find(index).park(from.index, share.step + 1);
  find(index).accumulate(std::move(share));
  answer(index);
  update_if_ready(index);
}

void server::answer(std::uint32_t index) {
  slice_state& state = find(index);
  for (const std::uint32_t stub : state.take_answerable())
    post(stub_at{stub}, message::slice_values{index, state.version(), state.content().values});
}

void server::update_if_ready(std::uint32_t index) {
  slice_state& state = find(index);
  const std::uint64_t step = state.version();
  const auto poured = pours_.find(step);
  auto taken =
      state.take_update(poured == pours_.end() ? std::nullopt : std::optional{poured->second});
  if (!taken)
    return;
  const auto update = std::make_shared<slice_update>(std::move(*taken));
  shell().offload(
      lane_,
      [this, update, index, step] {
        if (const auto element = update->apply(*setup_.job->update_rule, *setup_.pool))
          throw not_finite(index, step, *element);
      },
      [this, update, index] { finish_update(index, std::move(update->content)); });
}

error server::not_finite(std::uint32_t index, std::uint64_t step, std::size_t element) const {
  const auto& pieces = setup_.job->layout.slices[index].pieces;
  const auto holder = std::find_if(pieces.rbegin(), pieces.rend(),
                                   [&](const piece& run) { return run.offset <= element; });
  const graph& model = *setup_.job->model;
  const parameter& tensor = model.parameters[holder->parameter];
  return failure(
      "step {}: the gradient or update of layer {} ({}) is not finite; lower train.optimizer.lr, "
      "or check the data and the starting weights",
      step, model.layers[tensor.layer].name, tensor.name);
}

void server::finish_update(std::uint32_t index, slice_version next) {
  find(index).finish_update(std::move(next));
  answer(index);
  pin(index);
  confirm_pours();
  update_if_ready(index);
}

void server::on(actor_address /*from*/, message::pour order) {
  pours_.emplace(order.step, order.contributors);
  for (const auto& entry : slices_)
    update_if_ready(entry.first);
  confirm_pours();
}

void server::confirm_pours() {
  while (!pours_.empty()) {
    const std::uint64_t step = pours_.begin()->first;
    if (std::any_of(slices_.begin(), slices_.end(),
                    [&](const auto& entry) { return entry.second.version() <= step; }))
      return;
    post(the_barrier, message::poured{step});
    pours_.erase(step);
  }
}

void server::on(actor_address /*from*/, message::save order) {
  auto& pinned = pinned_[order.version];
  for (const auto& [index, state] : slices_) {
    if (state.version() + (state.updating() ? 1 : 0) > order.version)
      throw failure("server {} was told too late to save version {}", number_, order.version);
    if (state.version() == order.version)
      pinned.emplace(index, state.content());
  }
  write_if_whole(order.version);
}

void server::pin(std::uint32_t index) {
  const slice_state& state = find(index);
  const auto pinned = pinned_.find(state.version());
  if (pinned == pinned_.end())
    return;
  pinned->second.emplace(index, state.content());
  write_if_whole(state.version());
}

void server::write_if_whole(std::uint64_t version) {
  if (pinned_.at(version).size() < slices_.size())
    return;
  const auto record = std::make_shared<shard_record>();
  shell().offload(
      storage_,
      [this, record, version, slices = std::move(pinned_.extract(version).mapped())] {
        *record = save_slices(setup_, number_, version, slices);
      },
      [this, record, version] {
        post(the_tracker, message::shard_saved{version, std::move(*record)});
      });
}

std::optional<awaited> server::waiting_for() const {
  if (pours_.empty())
    return std::nullopt;
  const std::uint64_t step = pours_.begin()->first;
  for (const auto& entry : slices_) {
    if (entry.second.version() != step || entry.second.updating())
      continue;
    awaited wait{fmt::format("step {}", step), "gradient"};
    for (const std::uint32_t rank : entry.second.missing_ranks())
      wait.whom.push_back(worker_at{rank});
    return wait;
  }
  return std::nullopt;
}

}  // namespace troupe::internal
