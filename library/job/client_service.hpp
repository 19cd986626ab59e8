#pragma once

#include <caf/actor.hpp>
#include <condition_variable>
#include <map>
#include <mutex>

#include "actors/runtime/links/client_links.hpp"
#include "actors/runtime/links/link_driver.hpp"
#include "library/job/job_actors.hpp"

namespace troupe::internal {

/// A node's side of its clients' links. Each client has an actor here, which makes its requests as
/// a program's own actor would, and exits when the link closes. Any thread may use this.
class client_service final : public client_events {
 public:
  client_service(caf::actor_system& system, std::shared_ptr<job_actors> actors)
      : system_(system), actors_(std::move(actors)) {}

  /// To be called before the node listens.
  void use_links(std::shared_ptr<link_driver> links) { links_ = std::move(links); }

  /// Tells the clients how the job has ended. Blocks until they have heard, but only for a moment.
  void say_farewell(const job_end& end);

  /// Ends the clients' actors, and starts no more.
  void stop();

  std::size_t count() const;

  void opened(node_index client) override;
  void received(node_index client, frame::piece next) override;
  void closed(node_index client, const std::string& cause, bool refused) override;

 private:
  caf::actor_system& system_;
  const std::shared_ptr<job_actors> actors_;

  mutable std::mutex mutex_;
  std::condition_variable client_left_;
  /// Null once it is stopped.
  std::shared_ptr<link_driver> links_;
  std::map<node_index, caf::actor> clients_;
  std::optional<message::farewell> farewell_;
};

}  // namespace troupe::internal
