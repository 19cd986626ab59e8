#include "library/job/running_node.hpp"

#include "learning/base/unique_id.hpp"
#include "library/job/training_links.hpp"
#include "library/telemetry/pages.hpp"

namespace troupe::internal {

running_node::running_node(caf::actor_system& system, shared_loop* loop, node_setup setup,
                           listener socket, std::optional<telemetry_port> telemetry,
                           std::shared_ptr<node_watcher> watcher, std::function<void()> on_end)
    : threads_(loop), home_(std::make_shared<node>(system, setup.job->spec.cluster, setup.index)) {
  if (telemetry) {
    setup.cache = std::make_shared<telemetry_cache>(home_->cluster(), setup.index);
    setup.telemetry_url = telemetry->url;
    server_.emplace(std::move(telemetry->socket), std::move(telemetry->names),
                    telemetry_pages(setup.cache, home_->cluster()));
  }
  cache_ = setup.cache;
  links_ = link_broker::start(system, training_links(setup, home_, unique_id()));
  home_->use_links(links_);
  home_->use_watcher(std::move(watcher));
  const auto promise = std::make_shared<std::promise<node_outcome>>();
  outcome_ = promise->get_future();
  start_training(setup, *home_, threads_,
                 [promise, cache = cache_, on_end = std::move(on_end)](
                     const message::shut_down& end, bool told) {
                   if (cache)
                     cache->note_end(end.how == ending::finished  ? "finished"
                                     : end.how == ending::stopped ? "stopped"
                                                                  : "failed",
                                     end.cause);
                   promise->set_value({end.how, end.cause, told});
                   if (on_end)
                     on_end();
                 });
  // Only now is there a Tracker to hear those who are admitted.
  links_->listen(std::move(socket));
}

running_node::~running_node() {
  links_->stop();
  home_->stop_all();
  home_->wait_until_empty();
}

}  // namespace troupe::internal
