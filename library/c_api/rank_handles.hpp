#pragma once

// What the handles of <troupe/c_communicator.h> point to.

#include <troupe/c_communicator.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <memory>
#include <span>
#include <thread>

#include "library/c_api/guard.hpp"
#include "library/ranks/rank_group.hpp"

namespace troupe::internal {

/// What a request gives that is no call of the Collective.
struct task_outcome {
  std::shared_ptr<const rank_group> joined;
  saved_state state;
};

}  // namespace troupe::internal

struct troupe_communicator {
  std::shared_ptr<const troupe::internal::rank_group> group;
  pid_t process = ::getpid();
};

/// It has either a `call` or a `task`.
struct troupe_request {
  std::shared_ptr<troupe::internal::call_record> call;
  std::vector<std::byte> received;
  std::shared_future<troupe::internal::task_outcome> task;
  std::thread task_thread;
  pid_t process = ::getpid();
};

namespace troupe::internal {

/// As `guarded`, and tells a lost rank from other failures.
template <class Action>
troupe_status guarded_in_rank(const Action& action) noexcept {
  try {
    action();
    return TROUPE_OK;
  } catch (const rank_lost&) {
    status_of_current_exception();
    return TROUPE_RANK_LOST;
  } catch (...) {
    return status_of_current_exception();
  }
}

/// A forked child has none of the library's threads, and shares its sockets with the parent.
template <class Handle>
const Handle& of_this_process(const Handle* handle, std::string_view name) {
  if (required(handle, name)->process != ::getpid())
    throw bad_input("this {} belongs to process {}, and a forked child cannot use it", name,
                    handle->process);
  return *handle;
}

/// A caller's array, which may be null only if it is empty.
template <class Element>
std::span<Element> array_at(Element* first, std::size_t count, std::string_view name) {
  return {count == 0 ? first : required(first, name), count};
}

/// Runs `work` on a thread of its own, which goes on if the request is freed first.
troupe_request* start_task(std::function<task_outcome()> work);

}  // namespace troupe::internal
