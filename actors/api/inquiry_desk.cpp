#include "actors/api/inquiry_desk.hpp"

#include <algorithm>

namespace troupe::internal {

inquiry_desk::inquiry_desk(const std::map<actor_address, node_index>& actors,
                           std::vector<node_index> hosted)
    : hosted_(std::move(hosted)) {
  for (const auto& [address, first_node] : actors)
    seats_[address].view = {address, first_node};
}

template <class Change>
void inquiry_desk::with_seat(actor_address address, Change change) {
  const auto found = seats_.find(address);
  if (found == seats_.end())
    return;
  const std::lock_guard lock(found->second.mutex);
  change(found->second);
}

void inquiry_desk::seat::put_pending(const actor_logic* readable) {
  std::erase_if(pending, [&](const inquiry& question) { return question(view, readable); });
}

void inquiry_desk::seat::put_pending_if_vacant() {
  if (!view.running)
    put_pending(view.end ? logic.get() : nullptr);
}

void inquiry_desk::ask(actor_address address, inquiry question) {
  std::shared_ptr<node> home;
  with_seat(address, [&](seat& place) {
    place.pending.push_back(std::move(question));
    place.put_pending_if_vacant();
    home = place.home.lock();
  });
  if (home)
    home->nudge(address);
}

void inquiry_desk::open() {
  for (const auto& entry : seats_)
    with_seat(entry.first, [](seat& place) { place.view.started = true; });
}

void inquiry_desk::close(const job_end& end) {
  for (const auto& entry : seats_) {
    with_seat(entry.first, [&](seat& place) {
      place.view.running = false;
      place.view.end = end;
      place.put_pending_if_vacant();
    });
  }
}

bool inquiry_desk::is_hosted(actor_address address, const placement& actors) const {
  if (address.kind == role::stub)
    return std::count(actors.workers.begin(), actors.workers.end(), address.index) > 0;
  if (address.kind != role::worker && address.kind != role::server)
    return true;
  const auto& hosts = address.kind == role::worker ? actors.workers : actors.servers;
  return std::count(hosted_.begin(), hosted_.end(), hosts.at(address.index)) > 0;
}

void inquiry_desk::placed(node_index here, const placement& actors) {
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

void inquiry_desk::spawned(node& home, actor_address address, std::shared_ptr<actor_logic> logic) {
  if (belongs_to_cast(address.kind))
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

void inquiry_desk::acted(actor_address address, const actor_logic& logic,
                         const actor_record& record) {
  with_seat(address, [&](seat& place) {
    if (place.logic.get() != &logic)
      return;
    place.view.generation = logic.generation();
    place.view.handled = record.handled;
    place.put_pending(&logic);
  });
}

void inquiry_desk::ended(actor_address address, const actor_logic& logic,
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
