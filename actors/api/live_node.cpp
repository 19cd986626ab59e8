#include "actors/api/live_node.hpp"

#include "learning/unique_id.hpp"

namespace troupe::internal {

live_node::live_node(caf::actor_system& system, shared_loop* loop, const node_setup& setup,
                     listener socket)
    : threads_(loop), home_(std::make_shared<node>(system, setup.job->spec.cluster, setup.index)) {
  links_ = link_broker::start(system, training_links(setup, home_, unique_id()));
  home_->use_links(links_);
  const auto promise = std::make_shared<std::promise<node_outcome>>();
  outcome_ = promise->get_future();
  start_training(setup, *home_, threads_, [promise](const message::shut_down& end, bool told) {
    promise->set_value({end.how, end.cause, told});
  });
  // Only now is there a Tracker to hear those who are let in.
  links_->listen(std::move(socket));
}

live_node::~live_node() {
  links_->stop();
  home_->dismiss_all();
  home_->wait_until_empty();
}

}  // namespace troupe::internal
