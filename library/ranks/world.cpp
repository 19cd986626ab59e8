#include "library/ranks/world.hpp"

#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <troupe/communicator.hpp>

#include "actors/runtime/log.hpp"
#include "config/option_checks.hpp"
#include "config/setting_names.hpp"
#include "config/units.hpp"
#include "learning/base/unique_id.hpp"
#include "library/ranks/linked_session.hpp"
#include "library/ranks/local_session.hpp"
#include "library/ranks/world_folder.hpp"

namespace troupe::internal {
namespace {

bool is_loss(const std::exception_ptr& cause) {
  try {
    if (cause)
      std::rethrow_exception(cause);
  } catch (const error& thrown) {
    return dynamic_cast<const rank_lost*>(&thrown) != nullptr;
  }
  return false;
}

}  // namespace

world::world(communicator_options options, std::shared_ptr<shared_heap> heap)
    : options_(std::move(options)), heap_(std::move(heap)), incarnation_(unique_id()) {}

std::vector<std::shared_ptr<world>> world::in_process(const communicator_options& options,
                                                      std::uint32_t ranks) {
  const auto heap = std::make_shared<shared_heap>(false);
  std::vector<std::shared_ptr<world>> worlds;
  for (auto& rank : start_local_world(options, ranks, heap))
    worlds.emplace_back(std::make_shared<world>(options, heap))->enter(std::move(rank));
  return worlds;
}

std::shared_ptr<world> world::join(const communicator_options& options) {
  check_options(options);
  if (options.tracker.empty())
    return in_process(options, 1).front();
  // Ring and tree neighbours, each with a socket and its shared memory.
  require_room_for_links(10);
  auto joined =
      std::make_shared<world>(options, std::make_shared<shared_heap>(options.shared_memory));
  if (options.rank_0_hosts_tracker && options.rank == 0)
    joined->host_tracker();
  joined->threads_ = std::make_shared<rank_threads>();
  joined->enter_first();
  shut_down_at_exit(joined);
  return joined;
}

/// `std::exit` destroys no local communicator. Handlers run last to first, so this one, made after
/// the join, runs before the libraries that the join has set up are torn down.
void world::shut_down_at_exit(const std::shared_ptr<world>& joined) {
  struct departure {
    std::weak_ptr<world> from;
    pid_t process;
  };
  const auto depart = [](int status, void* argument) {
    const std::unique_ptr<departure> planned(static_cast<departure*>(argument));
    // A forked child has none of the threads, and a rank that fails must not wait for others.
    if (status != 0 || planned->process != ::getpid())
      return;
    if (const auto alive = planned->from.lock(); alive && alive->is_idle())
      alive->shut_down_or_warn();
  };
  ::on_exit(depart, new departure{joined, ::getpid()});
}

/// Otherwise `exit` comes from another thread or a signal handler, or cuts a call short.
bool world::is_idle() const {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && session_ && session_->is_idle();
}

void world::enter_first() {
  const auto deadline = std::chrono::steady_clock::now() + options_.start_timeout;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    const auto next = join_over_links(threads_, options_, heap_, incarnation_);
    try {
      enter(next);
      return;
    } catch (const error&) {
      // It may have been the Tracker of the program's last world, whose port rank 0 takes again.
      if (!options_.rank_0_hosts_tracker || tracker_ || !next->outlived_tracker() ||
          std::chrono::steady_clock::now() > deadline)
        throw;
    }
  }
}

bool world::claim_channel(std::uint64_t channel, std::weak_ptr<const void> user) {
  const std::lock_guard lock(mutex_);
  std::erase_if(channel_users_, [](const auto& entry) { return entry.second.expired(); });
  return channel_users_.emplace(channel, std::move(user)).second;
}

void world::host_tracker() {
  listener socket = open_world_port(parse_address(options_.tracker, "TROUPE_TRACKER"), options_);
  if (!options_.out.empty())
    folder_ = lock_world_folder(options_.out, *options_.size, false);
  secret_ = std::make_unique<world_secret>(options_);
  tracker_ = std::make_unique<tracker_host>(
      options_, std::move(socket), *secret_,
      world_events{.began = [this] { tracker_lost_a_rank_ = false; },
                   .lost = [this](std::uint32_t) { tracker_lost_a_rank_ = true; }});
}

void world::enter(std::shared_ptr<session> next) {
  const neighbours own = next->await_start();
  // A restarted Tracker knows no task, so from now on the rank is claimed by its number.
  if (!options_.rank || !options_.size || options_.tracker.empty()) {
    options_.rank = static_cast<int>(own.rank);
    options_.size = static_cast<int>(own.ranks);
  }
  session_ = std::move(next);
}

std::shared_ptr<session> world::current() const {
  const std::lock_guard lock(mutex_);
  if (!session_)
    std::rethrow_exception(why_no_session_);
  return session_;
}

std::shared_ptr<session> world::recovered() {
  {
    const std::lock_guard lock(mutex_);
    if (is_loss(session_ ? session_->failure() : why_no_session_)) {
      session_.reset();
      try {
        enter(join_over_links(threads_, options_, heap_, incarnation_));
      } catch (const error&) {
        why_no_session_ = std::current_exception();
      }
    }
  }
  return current();
}

void world::shut_down() {
  std::unique_lock lock(mutex_);
  auto last = std::exchange(session_, nullptr);
  why_no_session_ = std::make_exception_ptr(bad_input("this communicator has been shut down"));
  const auto secret = std::move(secret_);
  const auto tracker = std::move(tracker_);
  lock.unlock();
  if (!last || last->was_reported())
    return;
  std::exchange(last, nullptr)->leave();
  if (tracker)
    await_other_ranks(*tracker);
}

void world::await_other_ranks(tracker_host& tracker) const {
  const auto deadline = std::chrono::steady_clock::now() + options_.call_timeout;
  const auto outcome = tracker.outcome();
  bool loss_was_told = false;
  while (outcome.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    // This rank will not join again, so the others must not wait for another generation.
    if (std::exchange(loss_was_told, tracker_lost_a_rank_))
      throw rank_lost("a rank was lost while rank 0 waited for all to shut down");
    if (std::chrono::steady_clock::now() > deadline)
      tracker.fail(
          fmt::format("rank 0 hosts the Tracker, and has waited {} ({}) for all to shut down",
                      name_as_given(options_.given_names, setting::call_timeout),
                      format_duration(options_.call_timeout)));
  }
  if (outcome.get().how != ending::finished)
    throw error(error_kind::failure, outcome.get().cause);
}

world::~world() {
  shut_down_or_warn();
}

void world::shut_down_or_warn() {
  try {
    shut_down();
  } catch (const std::exception& cause) {
    write_log(log_level::warning, cause.what());
  }
}

}  // namespace troupe::internal
