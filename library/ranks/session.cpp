#include "library/ranks/session.hpp"

#include <future>

#include "library/ranks/rank_view.hpp"

namespace troupe::internal {
namespace {

class counted_caller {
 public:
  explicit counted_caller(std::atomic<int>& callers) : callers_(callers) { ++callers_; }
  counted_caller(const counted_caller&) = delete;
  counted_caller& operator=(const counted_caller&) = delete;
  ~counted_caller() { --callers_; }

 private:
  std::atomic<int>& callers_;
};

}  // namespace

session::session(std::shared_ptr<rank_threads> threads, const communicator_options& options,
                 std::shared_ptr<shared_heap> heap, bool polls)
    : own_threads(std::move(threads)),
      own_calls(std::make_shared<call_queue>(
          collective_tuning{options.chunk_bytes, options.bytes_in_flight, options.ring_above_count,
                            true},
          std::move(heap))),
      polls_(polls) {}

template <class Action>
auto session::reporting(Action action) {
  const counted_caller caller(callers_);
  try {
    return action();
  } catch (const error&) {
    reported_ = reported_ || failure() != nullptr;
    throw;
  }
}

void session::wait_until(const std::function<bool()>& ready, wait_limit limit) {
  const counted_caller caller(callers_);
  const std::function<bool()> over = [&] {
    return ready() || own_calls->is_closed() ||
           (limit && std::chrono::steady_clock::now() >= *limit);
  };
  if (polls_ && own_threads->turn_until(over) && !own_calls->has_unfinished_calls())
    return;
  own_threads->end_polling();
  own_calls->sleep_until(over, limit);
}

neighbours session::await_start() {
  own_calls->sleep_until([this] { return own_calls->own_neighbours() || own_calls->is_closed(); });
  if (const auto own = own_calls->own_neighbours())
    return *own;
  reported_ = true;
  std::rethrow_exception(failure());
}

void session::start(const std::shared_ptr<call_record>& record, bool is_awaited) {
  record->owner = weak_from_this();
  reporting([&] { own_calls->submit(record); });
  if (!is_awaited)
    own_threads->end_polling();
}

void session::wait(const call_record& record, wait_limit limit) {
  wait_until([&] { return record.over.load(); }, limit);
}

void session::abandon(std::string_view deed) {
  own_calls->send(
      trainer_at{own_node().index()},
      message::fault{error_kind::failure,
                     fmt::format("rank {} {}", own_calls->own_neighbours()->rank, deed)});
  wait_until([] { return false; });
  reported_ = true;
}

message::served session::ask_tracker(message::any request) {
  const std::lock_guard lock(asking_);
  return reporting([&] {
    own_calls->ask_tracker(std::move(request));
    wait_until([this] { return own_calls->has_answer(); });
    return own_calls->take_answer();
  });
}

cluster_view session::inspect() {
  const auto promise = std::make_shared<std::promise<node_report>>();
  auto report = promise->get_future();
  own_node().inspect([promise](node_report made) { promise->set_value(std::move(made)); });
  own_threads->end_polling();
  std::string cause;
  try {
    if (const auto thrown = failure())
      std::rethrow_exception(thrown);
  } catch (const std::exception& thrown) {
    cause = thrown.what();
  }
  return view_of_rank(report.get(), own_node().index(), own_calls->hosts(), cause);
}

void session::leave() {
  own_calls->announce_leaving();
  wait_until([this] { return !own_calls->has_calls(); });
  own_calls->send(trainer_at{own_node().index()}, message::stop{});
  wait_until([] { return false; });
  own_threads->end_polling();
  if (failure())
    std::rethrow_exception(failure());
}

}  // namespace troupe::internal
