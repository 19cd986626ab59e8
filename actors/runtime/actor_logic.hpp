#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "actors/runtime/executor.hpp"
#include "messages/interfaces.hpp"
#include "messages/routing.hpp"

namespace troupe::internal {

/// All that an actor's logic can do outside itself. In a job this is its CAF actor.
class actor_context {
 public:
  virtual ~actor_context() = default;

  virtual void send(std::uint64_t generation, actor_address to, message::any&& body) = 0;

  /// Runs `work` on the executor and then, if the actor still lives, `then` in the actor. What
  /// `work` throws is thrown in the actor instead. The logic is kept alive meanwhile.
  virtual void offload(executor& where, std::function<void()> work, std::function<void()> then) = 0;

  virtual void after(duration delay, std::function<void()> action) = 0;

  /// For measuring speed.
  virtual duration now() const = 0;

  /// For deadlines: see `awake_clock`.
  virtual duration awake() const = 0;

  virtual node_index here() const = 0;

  /// Whether telemetry wants times. Offloaded work may call this, the next two and `now`.
  virtual bool is_timed() const { return true; }

  virtual bool is_traced() const { return false; }

  /// Puts a part of that work in the trace, if there is one.
  virtual void trace_work(std::string_view /*name*/, duration /*start*/, duration /*end*/) {}
};

/// The base of every actor's logic: a plain class with no CAF, network or clock of its own.
class actor_logic {
 public:
  actor_logic(const actor_logic&) = delete;
  actor_logic& operator=(const actor_logic&) = delete;
  virtual ~actor_logic() = default;

  void attach(actor_context& context) { context_ = &context; }

  /// Only messages of this generation reach the handlers, and it stamps all that are sent.
  std::uint64_t generation() const { return generation_; }

  virtual void start() {}

  /// Called a few times a second.
  virtual void tick() {}

  /// None while it is idle or busy.
  virtual std::optional<awaited> waiting_for() const { return std::nullopt; }

  /// Adds what only its role knows: a more exact name for its state, its step, and figures.
  virtual void show(actor_report& /*report*/) {}

  /// How long it may wait without a message before the job fails. None if `tick` keeps deadlines.
  std::optional<duration> wait_timeout() const { return wait_timeout_; }

  /// Takes what a handler or its offloaded work threw, or a missed deadline. Returns whether the
  /// actor carries on. By default it tells its node's supervisor, which ends the job.
  virtual bool recover_from(const error& cause) {
    post(supervisor_of(context_->here()), message::fault{cause.kind(), cause.what()});
    return false;
  }

 protected:
  explicit actor_logic(std::uint64_t generation, std::optional<duration> wait_timeout = {})
      : generation_(generation), wait_timeout_(wait_timeout) {}

  /// Sends to an actor on any node. It compiles only if that role accepts the message.
  template <role Role, class Message>
  requires accepts<Role, Message>
  void post(typed_address<Role> to, Message body) {
    context_->send(generation_, to, std::move(body));
  }

  actor_context& context() const { return *context_; }
  void enter_generation(std::uint64_t generation) { generation_ = generation; }

 private:
  friend class actor_self;

  actor_context* context_ = nullptr;
  std::uint64_t generation_;
  std::optional<duration> wait_timeout_;
};

/// What a node needs to spawn an actor.
struct new_actor {
  actor_address address;
  std::shared_ptr<actor_logic> logic;
};

template <class Message>
class handler {
 public:
  virtual void on(actor_address from, Message body) = 0;

 protected:
  ~handler() = default;
};

template <class List>
class handlers;

template <class... Messages>
class handlers<message_list<Messages...>> : public handler<Messages>... {
 protected:
  ~handlers() = default;
};

/// The logic of one role. It must override `on` for every message that the role accepts.
template <role Role>
class logic_of : public actor_logic, public handlers<typename message::accepted_by<Role>::list> {
 protected:
  using actor_logic::actor_logic;
};

}  // namespace troupe::internal
