#include "actors/server/server.hpp"

#include <algorithm>

namespace troupe::internal {

server::server(training_setup setup, std::uint32_t number, executor& lane, executor& storage)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      number_(number),
      lane_(lane),
      storage_(storage) {
  const plan& layout = setup_.job->layout;
  for (const lookup& tables : layout.lookups)
    lookups_.emplace_back(tables, setup_.start.step, layout.settings.workers);
}

void server::on(actor_address from, message::load /*order*/) {
  const auto loaded = std::make_shared<std::vector<message::put>>();
  shell().offload(
      lane_,
      [this, loaded] {
        server_content content = load_server(setup_, number_);
        *loaded = std::move(content.slices);
        tables_ = std::move(content.tables);
      },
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

const slice_version* server::slice_at_rest(std::uint32_t index) const {
  const auto found = slices_.find(index);
  return found == slices_.end() || found->second.updating() ? nullptr : &found->second.content();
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
  auto taken = state.take_update(contributors_of(step));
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

void server::on(actor_address from, message::get_rows request) {
  const std::uint32_t lookup = request.lookup;
  lookups_.at(lookup).park(from.index, std::move(request));
  read_rows(lookup);
}

void server::on(actor_address /*from*/, message::update_rows share) {
  const std::uint32_t lookup = share.lookup;
  lookups_.at(lookup).accumulate(std::move(share));
  update_rows_if_ready(lookup);
}

void server::read_rows(std::uint32_t lookup) {
  for (lookup_state::parked_read& read : lookups_[lookup].take_readable()) {
    const auto rows = std::make_shared<table_rows>();
    shell().offload(
        lane_,
        [this, rows, request = std::move(read.request)] {
          *rows = tables_[request.lookup].read(request, *setup_.pool);
        },
        [this, rows, lookup, stub = read.stub] {
          post(stub_at{stub}, message::row_values{lookup, std::move(*rows)});
        });
  }
}

void server::update_rows_if_ready(std::uint32_t lookup) {
  lookup_state& state = lookups_[lookup];
  while (auto shares = state.take_update(contributors_of(state.version()))) {
    shell().offload(
        lane_,
        [this, lookup, step = state.version() - 1, taken = std::move(*shares)] {
          const prepared_job& job = *setup_.job;
          if (const auto bad = tables_[lookup].apply(job.earlier_updates() + step + 1, taken))
            throw failure(
                "step {}: the gradient or update of layer {} (key {}) is not finite; lower its "
                "optimizer's lr, or check the data and the starting weights",
                step, job.tables[job.layout.lookups[lookup].tables[bad->table]].name, bad->key);
        },
        [this, lookup] {
          lookups_[lookup].finish_update();
          confirm_pours();
        });
    read_rows(lookup);
    pin_rows(lookup);
  }
}

std::optional<std::uint32_t> server::contributors_of(std::uint64_t step) const {
  const auto poured = pours_.find(step);
  return poured == pours_.end() ? std::nullopt : std::optional{poured->second};
}

void server::on(actor_address /*from*/, message::pour order) {
  pours_.emplace(order.step, order.contributors);
  for (const auto& entry : slices_)
    update_if_ready(entry.first);
  for (std::uint32_t lookup = 0; lookup < lookups_.size(); ++lookup)
    update_rows_if_ready(lookup);
  confirm_pours();
}

void server::confirm_pours() {
  while (!pours_.empty()) {
    const std::uint64_t step = pours_.begin()->first;
    if (std::any_of(slices_.begin(), slices_.end(),
                    [&](const auto& entry) { return entry.second.version() <= step; }) ||
        std::any_of(lookups_.begin(), lookups_.end(),
                    [&](const lookup_state& state) { return state.applied() <= step; }))
      return;
    post(the_barrier, message::poured{step});
    pours_.erase(step);
  }
}

void server::on(actor_address /*from*/, message::save order) {
  const auto require_in_time = [&](std::uint64_t reached) {
    if (reached > order.version)
      throw failure("server {} was told too late to save version {}", number_, order.version);
  };
  pinned_version& pinned = pinned_[order.version];
  for (const auto& [index, state] : slices_) {
    require_in_time(state.version() + (state.updating() ? 1 : 0));
    if (state.version() == order.version)
      pinned.slices.emplace(index, state.content());
  }
  for (std::uint32_t lookup = 0; lookup < lookups_.size(); ++lookup) {
    require_in_time(lookups_[lookup].version());
    if (lookups_[lookup].version() == order.version)
      pin_rows(lookup);
  }
  write_if_whole(order.version);
}

void server::pin(std::uint32_t index) {
  const slice_state& state = find(index);
  const auto pinned = pinned_.find(state.version());
  if (pinned == pinned_.end())
    return;
  pinned->second.slices.emplace(index, state.content());
  write_if_whole(state.version());
}

void server::pin_rows(std::uint32_t lookup) {
  const std::uint64_t version = lookups_[lookup].version();
  if (!pinned_.contains(version))
    return;
  const auto taken = std::make_shared<table_snapshots>();
  shell().offload(
      lane_, [this, lookup, taken] { *taken = tables_[lookup].snapshot(); },
      [this, lookup, taken, version] {
        pinned_.at(version).lookups.emplace(lookup, std::move(*taken));
        write_if_whole(version);
      });
}

void server::write_if_whole(std::uint64_t version) {
  const pinned_version& pinned = pinned_.at(version);
  if (pinned.slices.size() < slices_.size() || pinned.lookups.size() < lookups_.size())
    return;
  const auto record = std::make_shared<shard_record>();
  shell().offload(
      storage_,
      [this, record, version, content = std::move(pinned_.extract(version).mapped())] {
        *record = save_server(setup_, number_, version, content);
      },
      [this, record, version] {
        post(the_tracker, message::shard_saved{version, std::move(*record)});
      });
}

std::optional<awaited> server::waiting_for() const {
  if (pours_.empty())
    return std::nullopt;
  const std::uint64_t step = pours_.begin()->first;
  const auto gradient_from = [step](const std::vector<std::uint32_t>& ranks) {
    awaited wait{fmt::format("step {}", step), "gradient"};
    for (const std::uint32_t rank : ranks)
      wait.whom.push_back(worker_at{rank});
    return wait;
  };
  for (const auto& entry : slices_) {
    if (entry.second.version() == step && !entry.second.updating())
      return gradient_from(entry.second.missing_ranks());
  }
  for (const lookup_state& state : lookups_) {
    if (state.version() == step)
      return gradient_from(state.missing_ranks());
  }
  return std::nullopt;
}

}  // namespace troupe::internal
