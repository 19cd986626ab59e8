#include "actors/runtime/typed_actor.hpp"

#include <atomic>
#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/runtime/actor_core.hpp"
#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/inspection.hpp"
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
              std::shared_ptr<actor_logic> logic, shared_flag stopped)
      : caf_base(config),
        actor_core(std::move(home), address, std::move(logic),
                   config.host->system().clock().now().time_since_epoch()),
        stopped_(std::move(stopped)) {}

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
    return {[this](mail<Role>& received) { handle(received); },
            [this](continuation& next) { handle(next); }};
  }

  void handle(mail<Role>& received) {
    if (*stopped_)
      return;
    std::visit(
        [&]<class Message>(Message& body) {
          dispatch<Message>(static_cast<logic_of<Role>&>(*logic()), received.generation,
                            received.from, body);
        },
        received.body);
    notify_watcher();
  }

  void handle(continuation& next) {
    if (*stopped_)
      return;
    next.action();
    notify_watcher();
  }

  void on_exit() override { end(*stopped_); }

  void offload(executor& where, std::function<void()> work, std::function<void()> then) override {
    expect_work();
    where.submit([this, self = actor_of<Role>(this), keep_alive = logic(), work = std::move(work),
                  then = std::move(then)]() mutable {
      const std::exception_ptr thrown = run_work(work);
      // The work's buffers are released before anyone is told that it is done.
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

  shared_flag stopped_;
};

/// Moves the message into `typed`, if it is one of `Messages`.
template <role Role, class... Messages>
bool move_if_accepted(message::any& body, mail<Role>& typed, message_list<Messages...> /*list*/) {
  const auto move_if = [&]<class Message>(Message* found) {
    if (found != nullptr)
      typed.body.template emplace<Message>(std::move(*found));
    return found != nullptr;
  };
  return (move_if(std::get_if<message::kind<Messages>>(&body)) || ...);
}

template <role Role>
class typed_handle final : public local_actor {
 public:
  typed_handle(caf::actor_system& system, std::shared_ptr<node> home, actor_address address,
               std::shared_ptr<actor_logic> logic)
      : handle_(system.spawn<typed_actor<Role>>(std::move(home), address, std::move(logic),
                                                stopped_)) {}

  void deliver(envelope received) override {
    mail<Role> typed{received.generation, received.from};
    // Sends are checked when compiling, so only a broken peer could fail this.
    if (move_if_accepted(received.body, typed, typename message::accepted_by<Role>::list{}))
      caf::anon_send(handle_, std::move(typed));
  }

  void wake() override {
    caf::anon_send(handle_, continuation{[] {}});
  }

  void inspect(std::shared_ptr<inspection> report) override {
    auto* const context =
        static_cast<typed_actor<Role>*>(caf::actor_cast<caf::abstract_actor*>(handle_));
    caf::anon_send(
        handle_, continuation{[context, report = std::move(report)] { context->add_to(*report); }});
  }

  void stop() override {
    *stopped_ = true;
    caf::anon_send_exit(handle_, caf::exit_reason::user_shutdown);
  }

 private:
  shared_flag stopped_ = std::make_shared<std::atomic<bool>>(false);
  actor_of<Role> handle_;
};

template <role Role>
std::shared_ptr<local_actor> spawn_as(caf::actor_system& system, std::shared_ptr<node> home,
                                      actor_address address, std::shared_ptr<actor_logic> logic) {
  return std::make_shared<typed_handle<Role>>(system, std::move(home), address, std::move(logic));
}

template <std::size_t... Roles>
constexpr auto spawners_of(std::index_sequence<Roles...> /*all*/) {
  return std::array{&spawn_as<static_cast<role>(Roles)>...};
}

}  // namespace

std::shared_ptr<local_actor> spawn_typed_actor(caf::actor_system& system,
                                               std::shared_ptr<node> home, actor_address address,
                                               std::shared_ptr<actor_logic> logic) {
  static constexpr auto spawners = spawners_of(std::make_index_sequence<role_names.size()>{});
  const caf_logger_guard logger;
  const auto spawn = spawners.at(static_cast<std::size_t>(address.kind));
  return spawn(system, std::move(home), address, std::move(logic));
}

}  // namespace troupe::internal
