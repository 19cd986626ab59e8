#include "actors/world/session.hpp"

namespace troupe::internal {

session::session(std::shared_ptr<runtime> threads, const communicator_options& options,
                 std::shared_ptr<shared_heap> heap, bool polls)
    : threads_(std::move(threads)),
      desk_(std::make_shared<call_desk>(
          collective_tuning{options.chunk_bytes, options.bytes_in_flight, options.ring_above_count,
                            true},
          std::move(heap))),
      polls_(polls) {}

template <class Action>
auto session::reporting(Action action) {
  try {
    return action();
  } catch (const error&) {
    reported_ = reported_ || failure() != nullptr;
    throw;
  }
}

void session::wait_until(const std::function<bool()>& ready) {
  const std::function<bool()> over = [&] { return ready() || desk_->is_closed(); };
  if (polls_ && threads_->turn_until(over) && !desk_->has_unfinished_calls())
    return;
  threads_->hand_back();
  desk_->sleep_until(over);
}

neighbours session::await_start() {
  desk_->sleep_until([this] { return desk_->seat() || desk_->is_closed(); });
  if (const auto seat = desk_->seat())
    return *seat;
  reported_ = true;
  std::rethrow_exception(failure());
}

void session::start(const std::shared_ptr<call_ticket>& ticket, bool is_awaited) {
  ticket->owner = weak_from_this();
  reporting([&] { desk_->submit(ticket); });
  if (!is_awaited)
    threads_->hand_back();
}

void session::wait(const call_ticket& ticket) {
  wait_until([&] { return ticket.over.load(); });
}

void session::abandon() {
  desk_->send(
      trainer_at{own_node()},
      message::fault{error_kind::failure,
                     fmt::format("rank {} gave up a call, since an exception destroyed its request",
                                 desk_->seat()->rank)});
  wait_until([] { return false; });
  reported_ = true;
}

message::served session::ask_tracker(message::any request) {
  const std::lock_guard lock(asking_);
  return reporting([&] {
    desk_->ask_tracker(std::move(request));
    wait_until([this] { return desk_->has_answer(); });
    return desk_->take_answer();
  });
}

void session::leave() {
  desk_->announce_leaving();
  wait_until([this] { return !desk_->has_calls(); });
  desk_->send(trainer_at{own_node()}, message::stop{});
  wait_until([] { return false; });
  threads_->hand_back();
  if (failure())
    std::rethrow_exception(failure());
}

}  // namespace troupe::internal
