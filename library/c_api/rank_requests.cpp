#include <future>
#include <thread>

#include "actors/runtime/signals_blocked.hpp"
#include "library/c_api/rank_handles.hpp"

namespace troupe::internal {
namespace {

/// Null once the call is over, and for a task.
std::shared_ptr<session> session_at_work_on(const troupe_request& request) {
  return request.call && !request.call->over ? request.call->owner.lock() : nullptr;
}

/// Throws if it is over and has failed.
bool succeeds_within(const troupe_request& request, std::chrono::milliseconds time) {
  if (!request.call) {
    if (request.task.wait_for(time) != std::future_status::ready)
      return false;
    request.task.get();
    return true;
  }
  if (const auto owner = session_at_work_on(request); owner && time.count() > 0)
    owner->wait(*request.call, std::chrono::steady_clock::now() + time);
  if (!request.call->over)
    return false;
  request.call->throw_if_failed();
  return true;
}

const troupe_request& once_succeeded(const troupe_request* request) {
  if (!succeeds_within(of_this_process(request, "request"), {}))
    throw bad_input("the request is not over; wait for it first");
  return *request;
}

const task_outcome& outcome_of_task(const troupe_request* request) {
  if (once_succeeded(request).call)
    throw bad_input("the request of a collective call has no such result");
  return request->task.get();
}

std::span<const std::byte> bytes_of_part(const troupe_request* request, int part) {
  if (part == TROUPE_RECEIVED)
    return once_succeeded(request).received;
  if (part != TROUPE_GLOBAL_STATE && part != TROUPE_LOCAL_STATE)
    throw bad_input("{} is no troupe_request_part", part);
  const saved_state& state = outcome_of_task(request).state;
  return std::as_bytes(std::span{part == TROUPE_GLOBAL_STATE ? state.global : state.local});
}

}  // namespace

troupe_request* start_task(std::function<task_outcome()> work) {
  // Its hold on the world ends before the caller hears, who may then exit at once.
  std::packaged_task<task_outcome()> task(
      [work = std::move(work)]() mutable { return std::exchange(work, nullptr)(); });
  auto request = std::make_unique<troupe_request>();
  request->task = task.get_future();
  const signals_blocked mask;
  request->task_thread = std::thread(std::move(task));
  return request.release();
}

}  // namespace troupe::internal

using namespace troupe::internal;

troupe_status troupe_request_wait(const troupe_request* request, uint32_t milliseconds,
                                  int* is_over) {
  return guarded_in_rank([&] {
    int& result = *required(is_over, "is_over");
    result = succeeds_within(of_this_process(request, "request"),
                             std::chrono::milliseconds(milliseconds));
  });
}

troupe_status troupe_request_abandon(const troupe_request* request, const char* deed) {
  return guarded_in_rank([&] {
    if (const auto owner = session_at_work_on(of_this_process(request, "request")))
      owner->abandon(required(deed, "deed"));
  });
}

troupe_status troupe_request_bytes(const troupe_request* request, int part, const void** bytes,
                                   size_t* count) {
  return guarded_in_rank([&] {
    required(bytes, "bytes");
    required(count, "count");
    const auto found = bytes_of_part(request, part);
    *bytes = found.data();
    *count = found.size();
  });
}

troupe_status troupe_request_version(const troupe_request* request, uint64_t* version) {
  return guarded_in_rank(
      [&] { *required(version, "version") = outcome_of_task(request).state.version; });
}

troupe_status troupe_request_communicator(const troupe_request* request,
                                          troupe_communicator** world) {
  return guarded_in_rank([&] {
    required(world, "world");
    const auto& joined = outcome_of_task(request).joined;
    if (!joined)
      throw bad_input("only the request of troupe_communicator_join has a communicator");
    *world = new troupe_communicator{joined};
  });
}

void troupe_request_free(troupe_request* request) {
  if (request == nullptr || request->process != ::getpid())
    return;
  if (const auto owner = session_at_work_on(*request))
    owner->wait(*request->call);
  // The thread shares the outcome, which may hold a world.
  if (!request->call && request->task.wait_for(duration{}) == std::future_status::ready)
    request->task_thread.join();
  else if (!request->call)
    request->task_thread.detach();
  delete request;
}
