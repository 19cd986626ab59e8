#include "actors/runtime/node.hpp"

#include <algorithm>

#include "actors/runtime/inspection.hpp"
#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/typed_actor.hpp"

namespace troupe::internal {

duration tick_interval(const cluster_spec& cluster) {
  const duration shortest = std::min({cluster.failure_timeout, cluster.rejoin_timeout,
                                      cluster.start_timeout, cluster.step_timeout});
  return std::clamp<duration>(shortest / 8, std::chrono::milliseconds(5),
                              std::chrono::milliseconds(250));
}

void link_driver::send(node_index to, envelope mail) {
  submit([to, mail = std::move(mail)](link_manager& manager) mutable {
    manager.send(to, std::move(mail));
  });
}

node::node(caf::actor_system& system, cluster_spec cluster, node_index index)
    : system_(system), cluster_(std::move(cluster)), index_(index) {}

void node::spawn(actor_address address, std::shared_ptr<actor_logic> logic) {
  if (watcher_)
    watcher_->spawned(*this, address, logic);
  // Held while spawning, so that no answer to the new actor can find it missing.
  const std::lock_guard lock(mutex_);
  if (closed_)
    return;
  actors_[address] = spawn_typed_actor(system_, shared_from_this(), address, std::move(logic));
  ++running_;
}

void node::nudge(actor_address address) {
  const std::lock_guard lock(mutex_);
  if (const auto found = actors_.find(address); found != actors_.end())
    found->second->nudge();
}

void node::dismiss_if(const std::function<bool(role)>& chosen) {
  std::vector<std::shared_ptr<local_actor>> dismissed;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(actors_, [&](const auto& entry) {
      if (!chosen(entry.first.kind))
        return false;
      dismissed.push_back(entry.second);
      return true;
    });
  }
  for (const auto& actor : dismissed)
    actor->dismiss();
}

void node::dismiss_generation() {
  dismiss_if(is_per_generation);
}

void node::dismiss_all() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  dismiss_if([](role) { return true; });
}

void node::actor_ended() {
  const std::lock_guard lock(mutex_);
  if (--running_ == 0)
    emptied_.notify_all();
}

void node::wait_until_empty() {
  std::unique_lock lock(mutex_);
  emptied_.wait(lock, [this] { return running_ == 0; });
}

void node::route_by(placement actors) {
  if (watcher_)
    watcher_->placed(index_, actors);
  const std::lock_guard lock(mutex_);
  placement_ = std::move(actors);
}

std::optional<node_index> node::host_of(actor_address address) const {
  if (address.kind == role::tracker || address.kind == role::barrier)
    return tracker_node;
  if (address.kind == role::trainer || address.kind == role::stub || address.kind == role::monitor)
    return address.index;
  const std::lock_guard lock(mutex_);
  const auto& hosts = address.kind == role::server ? placement_.servers : placement_.workers;
  return address.index < hosts.size() ? std::optional{hosts[address.index]} : std::nullopt;
}

void node::send(envelope mail) {
  const auto host = host_of(mail.to);
  if (host == index_)
    deliver_here(std::move(mail));
  else if (host)
    links_->send(*host, std::move(mail));
}

void node::deliver_here(envelope mail) {
  std::shared_ptr<local_actor> receiver;
  {
    const std::lock_guard lock(mutex_);
    const auto found = actors_.find(mail.to);
    if (found == actors_.end())
      return;
    receiver = found->second;
  }
  receiver->deliver(std::move(mail));
}

std::function<void(envelope)> deliver_to(const std::shared_ptr<node>& home) {
  return [weak = std::weak_ptr(home)](envelope mail) {
    if (const auto alive = weak.lock())
      alive->deliver_here(std::move(mail));
  };
}

std::string node::describe(actor_address address) const {
  const auto host = host_of(address);
  const std::string where =
      host && *host < cluster_.nodes.size() ? "node " + cluster_.nodes[*host].name : "no node";
  const std::string_view name = role_names.at(static_cast<std::size_t>(address.kind));
  if (address.kind == role::worker || address.kind == role::server ||
      address.kind == role::collective)
    return fmt::format("{} {} on {}", name, address.index, where);
  return fmt::format("the {} on {}", name, where);
}

void node::inspect(std::function<void(node_report)> done) {
  std::unique_lock lock(mutex_);
  const auto report = std::make_shared<inspection>(placement_, std::move(done));
  const auto actors = actors_;
  lock.unlock();
  for (const auto& entry : actors)
    entry.second->inspect(report);
  links_->submit([report](link_manager& manager) { report->add(manager.inspect()); });
}

}  // namespace troupe::internal
