#include "library/job/handle_registry.hpp"

#include <fmt/format.h>

#include <vector>

#include "library/job/public_answers.hpp"

namespace troupe::internal {

caf::actor handle_registry::add(actor_address address, const std::function<caf::actor()>& spawn) {
  const std::lock_guard lock(mutex_);
  const std::string name = to_string(public_name(address));
  if (!nodes_.actors().contains(address))
    throw bad_input("cannot spawn {}: the job gives this process only {}", name,
                    list_actors(false));
  if (present_.contains(address))
    throw bad_input("cannot spawn {} twice; copy its handle instead", name);
  return present_[address] = spawn();
}

void handle_registry::remove(actor_address address) {
  const std::lock_guard lock(mutex_);
  present_.erase(address);
  nodes_.stop(false);
  removed_.notify_all();
}

void handle_registry::start() {
  // Starting waits on the disk, so handlers must not share this lock.
  const std::lock_guard only_one(starting_);
  {
    const std::lock_guard lock(mutex_);
    if (started_)
      throw bad_input("the job is already started; to run it again, make a new hosted_job");
    if (!all_present())
      throw bad_input("cannot start the job: spawn {} first", list_actors(true));
  }
  nodes_.start();
  const std::lock_guard lock(mutex_);
  started_ = true;
  if (!all_present())
    nodes_.stop(false);
}

void handle_registry::require_started() {
  const std::lock_guard lock(mutex_);
  if (!started_)
    throw bad_input("the job has not started: {}call hosted_job::start",
                    all_present() ? "" : fmt::format("spawn {}, then ", list_actors(true)));
}

void handle_registry::end_all(const std::function<void(const caf::actor&)>& end) {
  std::unique_lock lock(mutex_);
  for (const auto& entry : present_)
    end(entry.second);
  removed_.wait(lock, [this] { return present_.empty(); });
}

std::string handle_registry::list_actors(bool only_missing) const {
  std::vector<std::string> names;
  for (const auto& entry : nodes_.actors()) {
    if (!only_missing || !present_.contains(entry.first))
      names.push_back(to_string(public_name(entry.first)));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace troupe::internal
