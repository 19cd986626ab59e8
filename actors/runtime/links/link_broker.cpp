#include "actors/runtime/links/link_broker.hpp"

#include <caf/actor_system.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/default_multiplexer.hpp>
#include <caf/io/network/event_handler.hpp>
#include <caf/send.hpp>

#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/links/link_runner.hpp"
#include "actors/runtime/loop_scheduler.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {
namespace {

namespace network = caf::io::network;

/// Has CAF's multiplexer watch a descriptor that is not its own.
class descriptor_watch final : public network::event_handler {
 public:
  descriptor_watch(network::default_multiplexer& multiplexer, int descriptor,
                   std::function<void()> on_readable)
      : event_handler(multiplexer, network::invalid_native_socket),
        on_readable_(std::move(on_readable)) {
    fd_ = descriptor;
    activate();
  }

  ~descriptor_watch() override { fd_ = network::invalid_native_socket; }

 private:
  void handle_event(network::operation /*what*/) override { on_readable_(); }
  void removed_from_loop(network::operation /*what*/) override {}
  void graceful_shutdown() override {}

  std::function<void()> on_readable_;
};

/// Gives a `link_runner` its place on CAF's event loop, and its ticks.
class socket_broker final : public caf::io::broker {
 public:
  socket_broker(caf::actor_config& config, std::shared_ptr<link_runner> links, loop_scheduler* loop,
                duration tick_interval)
      : broker(config), links_(std::move(links)), loop_(loop), tick_interval_(tick_interval) {}

  const char* name() const override { return "links"; }

 private:
  caf::behavior make_behavior() override {
    // The link manager handles all that a peer can cause. A broker that died quietly would cut the
    // node off.
    set_exception_handler(
        [](caf::scheduled_actor*, std::exception_ptr& thrown) noexcept -> caf::error {
          std::rethrow_exception(thrown);
        });
    watch_ = std::make_shared<descriptor_watch>(
        static_cast<network::default_multiplexer&>(backend()), links_->descriptor(),
        [links = links_] { links->serve_sockets(); });
    if (loop_ != nullptr)
      loop_->add_source(*links_);
    links_->start({[this, keep_alive = caf::actor_cast<caf::actor>(this)] { request_run(); },
                   [this] { post([this] { quit(); }); }});
    tick();
    return {[](continuation& next) { next.action(); }};
  }

  void on_exit() override {
    if (loop_ != nullptr)
      loop_->remove_source(*links_);
    links_->end();
    // The multiplexer lets go of the watch only at the end of its turn.
    watch_->passivate();
    backend().post([watch = std::move(watch_)] {});
    links_.reset();
  }

  /// Messages to itself go without a sender. CAF never empties the mailbox of a broker that has
  /// quit, so one that named the broker would keep it alive for ever.
  void post(std::function<void()> action) {
    caf::anon_send(caf::actor_cast<caf::actor>(this), continuation{std::move(action)});
  }

  void request_run() {
    if (loop_ != nullptr)
      loop_->wake();
    else
      post([this] { links_->flush(); });
  }

  void tick() {
    // Despite its name, `delayed_anon_send` would name the broker as the sender.
    clock().schedule_message(clock().now() + tick_interval_, ctrl(),
                             caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                                       continuation{[this] { tick(); }}));
    links_->tick(clock().now().time_since_epoch());
  }

  std::shared_ptr<link_runner> links_;
  /// Null under CAF's own schedulers, where nothing polls and a ring's reader is always woken.
  loop_scheduler* loop_;
  duration tick_interval_;
  std::shared_ptr<descriptor_watch> watch_;
};

}  // namespace

std::shared_ptr<link_broker> link_broker::start(caf::actor_system& system, link_settings settings) {
  const caf_logger_guard logger;
  auto* const loop = dynamic_cast<loop_scheduler*>(&system.scheduler());
  const duration interval = tick_interval(settings.cluster);
  const bool is_a_clients = is_client(settings.here);
  auto links = std::make_shared<link_runner>(std::move(settings), loop,
                                             system.clock().now().time_since_epoch());
  caf::actor_config config{&system.middleman().backend()};
  // A program that awaits its actors does not mean its link with somebody else's job.
  if (is_a_clients)
    system.spawn_class<socket_broker, caf::hidden>(config, links, loop, interval);
  else
    system.spawn_class<socket_broker, caf::no_spawn_options>(config, links, loop, interval);
  return links;
}

}  // namespace troupe::internal
