#include "library/ranks/linked_session.hpp"

#include <thread>

#include "actors/runtime/links/link_broker.hpp"
#include "actors/runtime/links/own_host.hpp"
#include "actors/runtime/log.hpp"
#include "actors/runtime/reminder.hpp"
#include "config/units.hpp"
#include "library/ranks/member.hpp"
#include "library/ranks/world_secret.hpp"
#include "library/ranks/world_tracker.hpp"

namespace troupe::internal {
namespace {

class socket_links final : public member_links {
 public:
  socket_links(std::shared_ptr<link_broker> broker, std::shared_ptr<buffer_pool> pool)
      : broker_(std::move(broker)), pool_(std::move(pool)) {}

  void begin(std::uint64_t generation, std::vector<peer> peers) override {
    broker_->submit([generation, pool = pool_, peers = std::move(peers)](link_manager& manager) {
      manager.link_on_demand(generation, pool, peers);
    });
  }

  void part(std::function<void()> parted) override {
    broker_->submit([parted](link_manager& manager) { manager.part_with_peers(parted); });
  }

  void close(std::function<void()> closed) override {
    broker_->submit([closed](link_manager& manager) {
      manager.close_all();
      closed();
    });
  }

 private:
  std::shared_ptr<link_broker> broker_;
  std::shared_ptr<buffer_pool> pool_;
};

/// What the links share with the thread that dials. They may outlive the session by a moment.
struct doorstep {
  std::mutex mutex;
  std::condition_variable answered;
  std::shared_ptr<node> home;
  std::optional<message::link_closed> failed_dial;
  /// Null once the session is going.
  std::function<void(node_index, std::uint32_t)> take_seat;
};

/// A few attempts are far apart, so that they outlast a Tracker that is slow to start.
duration pause_after(int attempt, bool attempts_are_counted) {
  using std::chrono::milliseconds;
  const int doublings = std::min(attempt - 1, 5);
  return attempts_are_counted ? std::min(milliseconds(1000 << doublings), milliseconds(8000))
                              : std::min(milliseconds(10 << doublings), milliseconds(250));
}

class linked_session final : public session {
 public:
  linked_session(std::shared_ptr<runtime> threads, const communicator_options& options,
                 const std::shared_ptr<shared_heap>& heap, std::uint64_t incarnation)
      : session(std::move(threads), options, heap, true),
        options_(options),
        tracker_(parse_address(options.tracker, "the Tracker's address")),
        tracker_name_(fmt::format("{}the Tracker at {}",
                                  options.rank_0_hosts_tracker ? "rank 0, which hosts " : "",
                                  to_string(tracker_))) {
    const std::string host =
        options.host.empty()
            ? own_host_towards(tracker_, options.start_timeout, "TROUPE_START_TIMEOUT")
            : parse_address(options.host, "TROUPE_HOST").host;
    socket_.emplace(open_world_port({host, 0}, options));
    const address advertised{host, socket_->bound().port};
    link_settings settings = settings_for(host, incarnation);
    door_->take_seat = [this, advertised, pool = heap->pool()](node_index seat,
                                                               std::uint32_t nodes) {
      const auto home =
          std::make_shared<node>(own_threads->actors(), cluster_of(options_, nodes - 1), seat);
      home->use_links(links_);
      home->spawn(
          trainer_at{seat},
          std::make_shared<member>(member_settings{advertised, tracker_name_, own_desk,
                                                   std::make_shared<socket_links>(links_, pool),
                                                   own_threads->side_thread()},
                                   *home));
      links_->listen(std::move(*socket_));
      door_->home = home;
    };
    links_ = link_broker::start(own_threads->actors(), std::move(settings));
  }

  ~linked_session() override {
    own_threads->hand_back();
    std::unique_lock lock(door_->mutex);
    door_->take_seat = nullptr;
    const auto home = std::exchange(door_->home, nullptr);
    lock.unlock();
    links_->stop();
    if (home) {
      home->dismiss_all();
      home->wait_until_empty();
    }
  }

  void dial_until_seated() {
    const auto began = std::chrono::steady_clock::now();
    reminder next_line;
    next_line.restart({});
    for (int attempt = 1;; ++attempt) {
      const auto failed = dial_once();
      const duration waited = std::chrono::steady_clock::now() - began;
      if (!failed)
        return;
      if (failed->refused)
        throw bad_input("cannot join {}: {}", tracker_name_, failed->cause);
      if (options_.connect_attempts && attempt >= *options_.connect_attempts)
        throw internal::failure("cannot join {} in {} attempts (DMLC_WORKER_CONNECT_RETRY): {}",
                                tracker_name_, attempt, failed->cause);
      if (waited > options_.start_timeout)
        throw internal::failure("cannot join {} within TROUPE_START_TIMEOUT ({}): {}",
                                tracker_name_, format_duration(options_.start_timeout),
                                failed->cause);
      if (next_line.is_due(waited))
        log_info("waiting for {}: {}", tracker_name_, failed->cause);
      std::this_thread::sleep_for(pause_after(attempt, options_.connect_attempts.has_value()));
    }
  }

 private:
  node& own_node() const override { return *door_->home; }

  link_settings settings_for(const std::string& host, std::uint64_t incarnation) const {
    link_settings settings{.cluster = cluster_of(options_, 1),
                           .here = unassigned,
                           .job = claim_of(options_, host),
                           .incarnation = incarnation,
                           .read_folder_id = [] { return ""; },
                           .secret = secret_for_rank(options_)};
    if (!options_.tls.empty())
      settings.tls.emplace(options_.tls);
    settings.on_assigned = [door = door_](node_index seat, std::uint32_t nodes) {
      const std::lock_guard lock(door->mutex);
      if (door->take_seat)
        door->take_seat(seat, nodes);
      door->answered.notify_all();
    };
    settings.deliver = [door = door_](envelope mail) {
      const std::lock_guard lock(door->mutex);
      if (door->home) {
        door->home->deliver_here(std::move(mail));
      } else if (auto* const event = std::get_if<message::link_closed>(&mail.body)) {
        door->failed_dial = std::move(*event);
        door->answered.notify_all();
      }
    };
    return settings;
  }

  std::optional<message::link_closed> dial_once() {
    links_->submit(
        [where = tracker_](link_manager& manager) { manager.dial(tracker_node, where); });
    std::unique_lock lock(door_->mutex);
    door_->answered.wait(lock, [this] { return door_->home || door_->failed_dial; });
    return std::exchange(door_->failed_dial, std::nullopt);
  }

  const communicator_options options_;
  const address tracker_;
  const std::string tracker_name_;
  const std::shared_ptr<doorstep> door_ = std::make_shared<doorstep>();
  std::optional<listener> socket_;
  std::shared_ptr<link_broker> links_;
};

}  // namespace

std::shared_ptr<session> join_over_links(std::shared_ptr<runtime> threads,
                                         const communicator_options& options,
                                         const std::shared_ptr<shared_heap>& heap,
                                         std::uint64_t incarnation) {
  auto joined = std::make_shared<linked_session>(std::move(threads), options, heap, incarnation);
  joined->dial_until_seated();
  return joined;
}

}  // namespace troupe::internal
