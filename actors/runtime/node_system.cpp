#include "actors/runtime/node_system.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>

#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/loop_scheduler.hpp"
#include "config/shortage.hpp"

namespace troupe::internal {

node_system::node_system(threading model) : config_(std::make_unique<caf::actor_system_config>()) {
  config_->load<caf::io::middleman>();
  // Left unlimited, one busy actor would keep the sockets from being polled.
  config_->set("scheduler.max-throughput", 64);
  config_->set("middleman.workers", 0);
  if (model == threading::shared_loop) {
    config_->set("middleman.manual-multiplexing", true);
    config_->set("middleman.attach-utility-actors", true);
    config_->module_factories.emplace_back(
        [](caf::actor_system& system) { return new loop_scheduler(system); });
  } else if (model == threading::caf_sharing) {
    config_->set("scheduler.policy", caf::atom("sharing"));
    config_->set("scheduler.max-threads", 1);
  }
  // CAF exits if it cannot have its epoll and its pipe, and it looks at the network interfaces.
  require_free_files(4, "cannot start the event loop");
  const caf_logger_guard logger;
  system_ = std::make_unique<caf::actor_system>(*config_);
  if (model == threading::shared_loop) {
    auto& scheduler = static_cast<loop_scheduler&>(system_->scheduler());
    scheduler.open(system_->middleman().backend());
    loop_ = &scheduler;
  }
}

node_system::~node_system() {
  system_->await_all_actors_done();
  if (loop_ != nullptr)
    static_cast<loop_scheduler*>(loop_)->close();
}

}  // namespace troupe::internal
