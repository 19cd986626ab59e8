#include "library/job/pending_requests.hpp"

#include <algorithm>

namespace troupe::internal {

pending_requests::pending_requests(const std::map<actor_address, node_index>& actors,
                                   std::vector<node_index> hosted)
    : hosted_(std::move(hosted)) {
  for (const auto& [address, first_node] : actors)
    slots_[address].view = {address, first_node};
}

template <class Change>
void pending_requests::with_slot(actor_address address, Change change) {
  const auto found = slots_.find(address);
  if (found == slots_.end())
    return;
  const std::lock_guard lock(found->second.mutex);
  change(found->second);
}

void pending_requests::actor_slot::try_answers(const actor_logic* readable) {
  std::erase_if(pending, [&](const actor_query& query) { return query(view, readable); });
}

void pending_requests::actor_slot::try_answers_unless_running() {
  if (!view.running)
    try_answers(view.end ? logic.get() : nullptr);
}

void pending_requests::ask(actor_address address, actor_query query) {
  std::shared_ptr<node> home;
  with_slot(address, [&](actor_slot& slot) {
    slot.pending.push_back(std::move(query));
    slot.try_answers_unless_running();
    home = slot.home.lock();
  });
  if (home)
    home->wake(address);
}

void pending_requests::open() {
  for (const auto& entry : slots_)
    with_slot(entry.first, [](actor_slot& slot) { slot.view.started = true; });
}

void pending_requests::close(const job_end& end) {
  for (const auto& entry : slots_) {
    with_slot(entry.first, [&](actor_slot& slot) {
      slot.view.running = false;
      slot.view.end = end;
      slot.try_answers_unless_running();
    });
  }
}

bool pending_requests::is_hosted(actor_address address, const placement& actors) const {
  if (address.kind == role::stub)
    return std::count(actors.workers.begin(), actors.workers.end(), address.index) > 0;
  if (address.kind != role::worker && address.kind != role::server)
    return true;
  const auto& hosts = address.kind == role::worker ? actors.workers : actors.servers;
  return std::count(hosted_.begin(), hosted_.end(), hosts.at(address.index)) > 0;
}

void pending_requests::placed(node_index here, const placement& actors) {
  with_slot(trainer_at{here}, [](actor_slot& slot) { slot.view.spawned.clear(); });
  for (const auto& entry : slots_) {
    with_slot(entry.first, [&](actor_slot& slot) {
      slot.view.elsewhere = !is_hosted(entry.first, actors);
      if (!slot.view.elsewhere)
        return;
      slot.view.running = false;
      slot.logic.reset();
      slot.try_answers_unless_running();
    });
  }
}

void pending_requests::spawned(node& home, actor_address address,
                               std::shared_ptr<actor_logic> logic) {
  if (is_per_generation(address.kind))
    with_slot(trainer_at{home.index()},
              [&](actor_slot& slot) { slot.view.spawned.push_back(address); });
  with_slot(address, [&](actor_slot& slot) {
    slot.view.node = home.index();
    slot.view.running = true;
    slot.view.generation = logic->generation();
    slot.view.handled = 0;
    slot.home = home.weak_from_this();
    slot.logic = std::move(logic);
  });
}

void pending_requests::acted(actor_address address, const actor_logic& logic,
                             const actor_record& record) {
  with_slot(address, [&](actor_slot& slot) {
    if (slot.logic.get() != &logic)
      return;
    slot.view.generation = logic.generation();
    slot.view.handled = record.handled;
    slot.try_answers(&logic);
  });
}

void pending_requests::ended(actor_address address, const actor_logic& logic,
                             const actor_record& record) {
  with_slot(address, [&](actor_slot& slot) {
    if (slot.logic.get() != &logic)
      return;
    slot.view.running = false;
    slot.view.handled = record.handled;
    slot.try_answers_unless_running();
  });
}

}  // namespace troupe::internal
