#include "actors/runtime/typed_actor.hpp"

#include <atomic>
#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/runtime/actor_core.hpp"
#include "actors/runtime/inspection.hpp"
#include "actors/runtime/logger_hold.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {
namespace {

using shared_flag = std::shared_ptr<std::atomic<bool>>;

template <role Role>
class typed_actor final : public actor_of<Role>::base, private actor_core {
 public:
  using caf_base = typename actor_of<Role>::base;
  using behavior_type = typename caf_base::behavior_type;

  typed_actor(caf::actor_config& config, std::shared_ptr<node> home, actor_address address,
              std::shared_ptr<actor_logic> logic, shared_flag dismissed)
      : caf_base(config),
        actor_core(std::move(home), address, std::move(logic),
                   config.host->system().clock().now().time_since_epoch()),
        dismissed_(std::move(dismissed)) {}

  const char* name() const override { return role_names[static_cast<std::size_t>(Role)].data(); }

  /// To be called from inside the actor.
  void add_to(inspection& all) { all.add(report(this->mailbox().size())); }

 private:
  behavior_type make_behavior() override {
    // CAF's defaults would answer a stray message with an error, and die of a stray error.
    this->set_default_handler([](caf::scheduled_actor*, caf::message_view&) {
      return caf::result<caf::message>{caf::delegated<caf::message>{}};
    });
    this->set_error_handler([](caf::scheduled_actor*, caf::error&) {});
    this->set_down_handler([](caf::scheduled_actor*, caf::down_msg&) {});
    begin();
    return behavior_for(typename message::accepted_by<Role>::list{});
  }

  template <class... Messages>
  behavior_type behavior_for(message_list<Messages...> /*accepted*/) {
    return {handler_for<Messages>()..., [this](continuation& next) {
              if (*dismissed_)
                return;
              next.action();
              show_to_watcher();
            }};
  }

  template <class Message>
  auto handler_for() {
    return [this](mail<Message>& received) {
      if (*dismissed_)
        return;
      dispatch<Message>(static_cast<logic_of<Role>&>(*logic()), received.generation, received.from,
                        std::move(received.body));
      show_to_watcher();
    };
  }

  void on_exit() override { end(*dismissed_); }

  void offload(executor& where, std::function<void()> work, std::function<void()> then) override {
    expect_work();
    where.submit([this, self = actor_of<Role>(this), keep_alive = logic(), work = std::move(work),
                  then = std::move(then)]() mutable {
      const std::exception_ptr thrown = run_work(work);
      // Lets go of the work's buffers before anyone hears that it is done.
      work = nullptr;
      caf::anon_send(self, continuation{[this, thrown, then = std::move(then)] {
                       resume_with(thrown, then);
                     }});
    });
  }

  void after(duration delay, std::function<void()> action) override {
    this->delayed_send(actor_of<Role>(this), delay,
                       continuation{[this, action = std::move(action)] { guarded(action); }});
  }

  duration now() const override { return this->home_system().clock().now().time_since_epoch(); }

  shared_flag dismissed_;
};

template <role Role>
class typed_handle final : public local_actor {
 public:
  typed_handle(caf::actor_system& system, std::shared_ptr<node> home, actor_address address,
               std::shared_ptr<actor_logic> logic)
      : handle_(system.spawn<typed_actor<Role>>(std::move(home), address, std::move(logic),
                                                dismissed_)) {}

  void deliver(envelope received) override {
    std::visit(
        [&]<class Message>(Message& body) {
          // Sends are checked when compiling, so only a broken peer could fail this.
          if constexpr (accepts<Role, Message>)
            caf::anon_send(handle_,
                           mail<Message>{received.generation, received.from, std::move(body)});
        },
        received.body);
  }

  void nudge() override {
    caf::anon_send(handle_, continuation{[] {}});
  }

  void inspect(std::shared_ptr<inspection> report) override {
    auto* const context =
        static_cast<typed_actor<Role>*>(caf::actor_cast<caf::abstract_actor*>(handle_));
    caf::anon_send(
        handle_, continuation{[context, report = std::move(report)] { context->add_to(*report); }});
  }

  void dismiss() override {
    *dismissed_ = true;
    caf::anon_send_exit(handle_, caf::exit_reason::user_shutdown);
  }

 private:
  shared_flag dismissed_ = std::make_shared<std::atomic<bool>>(false);
  actor_of<Role> handle_;
};

}  // namespace

std::shared_ptr<local_actor> spawn_typed_actor(caf::actor_system& system,
                                               std::shared_ptr<node> home, actor_address address,
                                               std::shared_ptr<actor_logic> logic) {
  const logger_hold hold;
  const auto spawn = [&]<role Role>(typed_address<Role> /*kind*/) -> std::shared_ptr<local_actor> {
    return std::make_shared<typed_handle<Role>>(system, std::move(home), address, std::move(logic));
  };
  switch (address.kind) {
    case role::tracker:
      return spawn(the_tracker);
    case role::trainer:
      return spawn(trainer_at{});
    case role::worker:
      return spawn(worker_at{});
    case role::stub:
      return spawn(stub_at{});
    case role::server:
      return spawn(server_at{});
    case role::barrier:
      return spawn(the_barrier);
    case role::collective:
      return spawn(collective_at{});
    case role::monitor:
      return spawn(monitor_at{});
  }
  throw failure("there is no role number {}", static_cast<int>(address.kind));
}

}  // namespace troupe::internal
