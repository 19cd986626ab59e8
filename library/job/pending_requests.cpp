#include "library/job/pending_requests.hpp"

#include <algorithm>

namespace troupe::internal {

pending_requests::pending_requests(const std::map<actor_address, node_index>& actors,
                                   std::vector<node_index> hosted)
    : hosted_(std::move(hosted)) {
  for (const auto& [address, first_node] : actors)
    seats_[address].view = {address, first_node};
}

template <class Change>
void pending_requests::with_seat(actor_address address, Change change) {
  const auto found = seats_.find(address);
  if (found == seats_.end())
    return;
  const std::lock_guard lock(found->second.mutex);
  change(found->second);
}

void pending_requests::seat::put_pending(const actor_logic* readable) {
  std::erase_if(pending, [&](const inquiry& question) { return question(view, readable); });
}

void pending_requests::seat::put_pending_if_vacant() {
  if (!view.running)
    put_pending(view.end ? logic.get() : nullptr);
}

void pending_requests::ask(actor_address address, inquiry question) {
  std::shared_ptr<node> home;
  with_seat(address, [&](seat& place) {
    place.pending.push_back(std::move(question));
    place.put_pending_if_vacant();
    home = place.home.lock();
  });
  if (home)
    home->nudge(address);
}

void pending_requests::open() {
  for (const auto& entry : seats_)
    with_seat(entry.first, [](seat& place) { place.view.started = true; });
}

void pending_requests::close(const job_end& end) {
  for (const auto& entry : seats_) {
    with_seat(entry.first, [&](seat& place) {
      place.view.running = false;
      place.view.end = end;
      place.put_pending_if_vacant();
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
  with_seat(trainer_at{here}, [](seat& place) { place.view.cast.clear(); });
  for (const auto& entry : seats_) {
    with_seat(entry.first, [&](seat& place) {
      place.view.elsewhere = !is_hosted(entry.first, actors);
      if (!place.view.elsewhere)
        return;
      place.view.running = false;
      place.logic.reset();
      place.put_pending_if_vacant();
    });
  }
}

void pending_requests::spawned(node& home, actor_address address,
                               std::shared_ptr<actor_logic> logic) {
  if (is_per_generation(address.kind))
    with_seat(trainer_at{home.index()}, [&](seat& place) { place.view.cast.push_back(address); });
  with_seat(address, [&](seat& place) {
    place.view.node = home.index();
    place.view.running = true;
    place.view.generation = logic->generation();
    place.view.handled = 0;
    place.home = home.weak_from_this();
    place.logic = std::move(logic);
  });
}

void pending_requests::acted(actor_address address, const actor_logic& logic,
                             const actor_record& record) {
  with_seat(address, [&](seat& place) {
    if (place.logic.get() != &logic)
      return;
    place.view.generation = logic.generation();
    place.view.handled = record.handled;
    place.put_pending(&logic);
  });
}

void pending_requests::ended(actor_address address, const actor_logic& logic,
                             const actor_record& record) {
  with_seat(address, [&](seat& place) {
    if (place.logic.get() != &logic)
      return;
    place.view.running = false;
    place.view.handled = record.handled;
    place.put_pending_if_vacant();
  });
}

}  // namespace troupe::internal
