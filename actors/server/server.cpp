#include "actors/server/server.hpp"

#include <algorithm>

namespace troupe::internal {

server::server(training_setup setup, std::uint32_t number, executor& compute_thread,
               executor& storage)
    : logic_of(setup.generation, setup.patience()),
      setup_(std::move(setup)),
      number_(number),
      compute_thread_(compute_thread),
      storage_(storage),
      first_group_(setup_.timetable_of(0)),
      warming_up_(setup_.first_step(0) < setup_.start.alone_until) {
  const cluster_spec& cluster = setup_.cluster();
  for (std::uint32_t group = 0; group < cluster.worker_groups; ++group) {
    if (cluster.server_group_of(group) == number_ / cluster.servers)
      first_steps_[group] = setup_.first_step(group);
  }
  for (const lookup& tables : setup_.job->layout.lookups)
    lookups_.emplace_back(tables, first_steps_, cluster.workers);
  if (cluster.server_groups > 1)
    row_cycles_.assign(lookups_.size(), sync_cycle(setup_.job->spec.train.sync_every));
}

void server::on(actor_address from, message::load /*order*/) {
  const auto loaded = std::make_shared<std::vector<message::put>>();
  context().offload(
      compute_thread_,
      [this, loaded] {
        server_content content =
            load_server(setup_, number_, !row_cycles_.empty() && master_of_rows().index == number_);
        *loaded = std::move(content.slices);
        tables_ = std::move(content.tables);
        size_tables();
      },
      [this, loaded, from] {
        for (message::put& creation : *loaded)
          on(from, std::move(creation));
        post(trainer_at{from.index}, message::loaded{});
      });
}

void server::on(actor_address /*from*/, message::put creation) {
  const std::uint32_t index = creation.slice;
  const plan& layout = setup_.job->layout;
  const slice& part = layout.slices.at(index);
  if (setup_.cluster().server_groups > 1)
    synced_slices_.emplace(
        index, synced_slice_state{
                   sync_cycle(setup_.job->spec.train.sync_every), slice_replica(creation.values),
                   std::nullopt,
                   master_in(part.master_group).index == number_ ? creation.values : payload{}});
  // A lone group's steps are the slice's versions.
  const group_steps steps =
      setup_.cluster().worker_groups == 1 ? group_steps{{0, creation.version}} : first_steps_;
  const auto contributors =
      static_cast<std::uint32_t>(layout.buckets[part.bucket].contributors.size());
  if (!slices_.try_emplace(index, std::move(creation), contributors, steps).second)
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
  find(request.slice).park({from.index, request.group}, request.version);
  answer(request.slice);
}

void server::on(actor_address from, message::update share) {
  const std::uint32_t index = share.slice;
  note_step(share.step);
  find(index).park({from.index, share.group}, share.step + 1);
  find(index).accumulate(std::move(share));
  answer(index);
  update_if_ready(index);
  weigh_what_is_whole();
}

void server::answer(std::uint32_t index) {
  slice_state& state = find(index);
  for (const auto [stub, group] : state.take_answerable())
    post(stub_at{stub},
         message::slice_values{index, state.step_of(group), state.content().values, group});
}

server::step_terms server::terms_of(group_step step) const {
  if (const auto poured = pours_.find(step); poured != pours_.end())
    return {true, poured->second.contributors, poured->second.norm};
  // Measuring releases rounds that no Server has confirmed, so this step's gradient could overtake
  // an order to save. Its pour cannot.
  if (step.first == 0 && first_group_.measures_before(step.second))
    return {};
  return {!setup_.job->needs_gradient_norm(setup_.shares().batch_of(step.first, step.second) + 1)};
}

step_factors server::factors_of(group_step step, const step_terms& terms) const {
  return setup_.job->policy.factors(setup_.shares().batch_of(step.first, step.second), terms.norm);
}

void server::update_if_ready(std::uint32_t index) {
  slice_state& state = find(index);
  if (state.updating())
    return;
  // The group that is furthest behind goes first, so that none is starved.
  std::optional<group_step> next;
  for (const auto& entry : first_steps_) {
    const group_step step{entry.first, state.step_of(entry.first)};
    const step_terms terms = terms_of(step);
    if (terms.may_apply && state.is_whole(step.first, terms.contributors) &&
        (!next || step.second < next->second))
      next = step;
  }
  if (!next)
    return;
  const auto update = std::make_shared<slice_update>(state.take_update(next->first));
  context().offload(
      compute_thread_,
      [this, update, index, step = *next, factors = factors_of(*next, terms_of(*next))] {
        const prepared_job& job = *setup_.job;
        const auto bad = update->apply(job, job.layout.slices[index], factors, *setup_.pool);
        if (!bad)
          return;
        const parameter& tensor = job.model->parameters[*bad];
        throw failure(
            "step {}: the gradient or update of layer {} ({}) is not finite; lower "
            "train.optimizer.lr, or check the data and the starting weights",
            setup_.shares().batch_of(step.first, step.second), job.model->layers[tensor.layer].name,
            tensor.name);
      },
      [this, update, index] { finish_update(index, std::move(update->content)); });
}

void server::finish_update(std::uint32_t index, slice_version next) {
  find(index).finish_update(std::move(next));
  if (!synced_slices_.empty()) {
    synced_slices_.at(index).cycle.count_update();
    sync(index);
  }
  answer(index);
  pin(index);
  confirm_pours();
  update_if_ready(index);
  weigh_what_is_whole();
}

void server::on(actor_address from, message::get_rows request) {
  const std::uint32_t lookup = request.lookup;
  lookups_.at(lookup).park(from.index, std::move(request));
  read_rows(lookup);
}

void server::on(actor_address /*from*/, message::update_rows share) {
  const std::uint32_t lookup = share.lookup;
  note_step(share.step);
  lookups_.at(lookup).accumulate(std::move(share));
  update_rows_if_ready(lookup);
  weigh_what_is_whole();
}

void server::read_rows(std::uint32_t lookup) {
  for (lookup_state::parked_read& read : lookups_[lookup].take_readable()) {
    const auto reply =
        std::make_shared<message::row_values>(message::row_values{lookup, {}, read.request.group});
    context().offload(
        compute_thread_,
        [this, reply, request = std::move(read.request)] {
          reply->rows = tables_[request.lookup].read(request, *setup_.pool);
        },
        [this, reply, stub = read.stub] { post(stub_at{stub}, std::move(*reply)); });
  }
}

void server::update_rows_if_ready(std::uint32_t lookup) {
  lookup_state& state = lookups_[lookup];
  for (auto entry = first_steps_.begin(); entry != first_steps_.end();) {
    const group_step step{entry->first, state.step_of(entry->first)};
    const step_terms terms = terms_of(step);
    if (!terms.may_apply || !state.is_whole(step.first, terms.contributors)) {
      ++entry;
      continue;
    }
    context().offload(
        compute_thread_,
        [this, lookup, step, factors = factors_of(step, terms),
         taken = state.take_update(step.first)] {
          const prepared_job& job = *setup_.job;
          if (const auto bad = tables_[lookup].apply(taken, factors))
            throw failure(
                "step {}: the gradient or update of layer {} (key {}) is not finite; lower its "
                "optimizer's lr, or check the data and the starting weights",
                setup_.shares().batch_of(step.first, step.second),
                job.tables[job.layout.lookups[lookup].tables[bad->table]].name, bad->key);
          size_tables();
        },
        [this, lookup, group = step.first] {
          lookups_[lookup].finish_update(group);
          confirm_pours();
        });
    read_rows(lookup);
    if (const auto pinned = pinned_.find(step.second + 1);
        pinned != pinned_.end() && !pinned->second.at_once)
      pin_rows(lookup, step.second + 1);
    if (!row_cycles_.empty()) {
      row_cycles_[lookup].count_update();
      sync_rows(lookup);
    }
  }
}

void server::on(actor_address /*from*/, message::pour order) {
  pours_.emplace(group_step{order.group, order.step}, order);
  for (const auto& entry : slices_)
    update_if_ready(entry.first);
  for (std::uint32_t lookup = 0; lookup < lookups_.size(); ++lookup)
    update_rows_if_ready(lookup);
  confirm_pours();
  weigh_what_is_whole();
}

void server::confirm_pours() {
  std::erase_if(pours_, [this](const auto& entry) {
    const message::pour& order = entry.second;
    const auto slice_has_it = [&](const auto& held) {
      return held.second.step_of(order.group) > order.step;
    };
    const auto lookup_has_it = [&](const lookup_state& state) {
      return state.applied(order.group) > order.step;
    };
    if (!std::ranges::all_of(slices_, slice_has_it) ||
        !std::ranges::all_of(lookups_, lookup_has_it))
      return false;
    post(the_barrier, message::poured{order.step, order.group});
    return true;
  });
}

void server::size_tables() {
  const std::lock_guard lock(sizes_mutex_);
  table_sizes_.clear();
  for (const lookup_tables& tables : tables_)
    tables.list(table_sizes_);
}

void server::show(actor_report& report) {
  // With several groups, the first one's steps stand for all.
  const std::uint32_t group = first_steps_.begin()->first;
  std::uint64_t slowest = no_round;
  for (const auto& entry : slices_)
    slowest = std::min(slowest, entry.second.step_of(group));
  for (const lookup_state& state : lookups_)
    slowest = std::min(slowest, state.applied(group));
  report.has_step = slowest != no_round;
  report.step = report.has_step ? slowest : 0;
  const std::lock_guard lock(sizes_mutex_);
  report.figures.insert(report.figures.end(), table_sizes_.begin(), table_sizes_.end());
}

std::optional<awaited> server::waiting_for() const {
  if (pours_.empty() && unweighed_.empty())
    return std::nullopt;
  const auto [group, step] = pours_.empty() ? unweighed_.front() : pours_.begin()->first;
  awaited wait{fmt::format("step {}", step), "gradient"};
  const plan& layout = setup_.job->layout;
  for (const auto& [index, state] : slices_) {
    if (state.step_of(group) != step || state.updating() || !wait.whom.empty())
      continue;
    for (const std::uint32_t place : state.missing_places(group))
      wait.whom.push_back(worker_at{setup_.worker_of(
          group, layout.buckets[layout.slices[index].bucket].contributors[place])});
  }
  for (const lookup_state& state : lookups_) {
    if (state.step_of(group) != step || !wait.whom.empty())
      continue;
    for (const std::uint32_t rank : state.missing_ranks(group))
      wait.whom.push_back(worker_at{setup_.worker_of(group, rank)});
  }
  return wait.whom.empty() ? std::nullopt : std::optional{wait};
}

}  // namespace troupe::internal
