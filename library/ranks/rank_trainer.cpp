#include "library/ranks/rank_trainer.hpp"

#include <unistd.h>

#include <troupe/communicator.hpp>

#include "actors/collective/collective.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

/// The Tracker's error can overtake the last chunks of a call that all ranks have done their part
/// in. They get this long, so that the error comes from the call that caused it.
constexpr duration time_for_last_chunks = std::chrono::milliseconds(100);

/// The Tracker knows who is missing, so it gets time to report first.
constexpr duration time_for_tracker = std::chrono::seconds(2);

}  // namespace

rank_trainer::rank_trainer(rank_trainer_settings settings, node& home)
    : logic_of(0), settings_(std::move(settings)), home_(home), calls_(*settings_.calls) {}

void rank_trainer::start() {
  began_ = context().awake();
  post(the_tracker, message::join{{settings_.advertised, static_cast<std::uint32_t>(::getpid())}});
}

call_queue::sender rank_trainer::sender() const {
  return [home = home_.weak_from_this(), then = generation(), own = trainer_at{home_.index()}](
             actor_address to, message::any&& body) {
    if (const auto alive = home.lock())
      alive->send({then, own, to, std::move(body)});
  };
}

void rank_trainer::on(actor_address /*from*/, message::place order) {
  if (ended_)
    return;
  enter_generation(order.generation);
  own_ = order.ranks.at(0);
  hosts_ = order.actors.workers;
  home_.route_by(std::move(order.actors));
  settings_.links->begin(generation(), std::move(order.peers));
  home_.spawn(collective_at{own_.rank},
              std::make_shared<collective>(
                  generation(), own_, std::nullopt, calls_.tuning(),
                  calling_program{std::bind_front(&call_queue::finish, settings_.calls),
                                  std::bind_front(&call_queue::reduce, settings_.calls),
                                  &settings_.reducers, settings_.destinations}));
  post(the_tracker, message::phase_done{start_phase::place});
}

void rank_trainer::on(actor_address /*from*/, message::begin_phase order) {
  // Links are made on demand, and the program loads its state itself.
  running_ = order.phase == start_phase::run;
  if (running_)
    calls_.open(own_, hosts_, sender());
  else
    post(the_tracker, message::phase_done{order.phase});
}

void rank_trainer::on(actor_address /*from*/, message::served reply) {
  calls_.answer(std::move(reply));
}

void rank_trainer::on(actor_address /*from*/, message::count_calls request) {
  post(the_tracker, message::calls_made{request.channel, calls_.calls_made(request.channel)});
}

void rank_trainer::tick() {
  if (ended_)
    return;
  const duration now = context().awake();
  const cluster_spec& limits = home_.cluster();
  for (message::call_stalled& call : calls_.find_stalls(now, limits.step_timeout))
    post(the_tracker, std::move(call));
  if (!running_ && now - began_ > limits.start_timeout + time_for_tracker)
    fail(std::make_exception_ptr(
        failure("not all ranks joined {} within TROUPE_START_TIMEOUT ({}); its log names them",
                settings_.tracker_name, format_duration(limits.start_timeout))));
  if (calls_.unanswered_for(now) > limits.step_timeout)
    throw failure("{} has not printed or stored for rank {} within {} ({})", settings_.tracker_name,
                  own_.rank, settings_.call_timeout_name, format_duration(limits.step_timeout));
}

void rank_trainer::on(actor_address /*from*/, message::stop request) {
  stopping_ = true;
  settings_.links->leave([send = sender(), request] { send(the_tracker, request); });
}

void rank_trainer::on(actor_address /*from*/, message::fault fault) {
  post(the_tracker, std::move(fault));
}

bool rank_trainer::recover_from(const error& cause) {
  post(the_tracker, message::fault{cause.kind(), cause.what()});
  fail(std::make_exception_ptr(cause));
  return true;
}

void rank_trainer::on(actor_address /*from*/, message::halt order) {
  // Without a loss, `shut_down` follows.
  if (!order.loss.empty())
    fail(std::make_exception_ptr(rank_lost(order.loss)));
}

void rank_trainer::on(actor_address /*from*/, message::shut_down order) {
  if (order.how == ending::finished && !ended_)
    calls_.outlived_tracker = true;
  if (order.how != ending::finished || !stopping_)
    fail(std::make_exception_ptr(
        error(order.how == ending::refused ? error_kind::bad_input : error_kind::failure,
              order.cause.empty() ? "the world has already ended" : order.cause)));
  else if (!std::exchange(ended_, true))
    calls_.close(nullptr);
}

void rank_trainer::on(actor_address /*from*/, message::link_closed event) {
  if (event.node == tracker_node && !ended_)
    calls_.outlived_tracker = true;
  if (event.node == tracker_node)
    fail(std::make_exception_ptr(
        rank_lost(fmt::format("lost {}: {}", settings_.tracker_name, event.cause))));
  else if (!ended_ && !stopping_)  // A peer answers a goodbye by closing the link.
    post(the_tracker, message::peer_lost{event.node, event.cause});
}

void rank_trainer::fail(const std::exception_ptr& cause) {
  if (std::exchange(ended_, true))
    return;
  context().after(time_for_last_chunks, [this, cause] {
    home_.stop_generation();
    // The port stays open, and a late dial must find no place in the caller's buffers.
    if (settings_.destinations)
      settings_.destinations->forget_all();
    // A reducer that is still running works in the caller's buffer.
    settings_.links->close([calls = settings_.calls, &reducers = settings_.reducers, cause] {
      reducers.submit([calls, cause] { calls->close(cause); });
    });
  });
}

}  // namespace troupe::internal
