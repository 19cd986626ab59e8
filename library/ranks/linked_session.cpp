#include "library/ranks/linked_session.hpp"

#include <thread>

#include "actors/runtime/links/link_broker.hpp"
#include "actors/runtime/links/link_manager.hpp"
#include "actors/runtime/links/own_host.hpp"
#include "actors/runtime/log.hpp"
#include "actors/runtime/log_throttle.hpp"
#include "config/setting_names.hpp"
#include "config/units.hpp"
#include "library/ranks/rank_trainer.hpp"
#include "library/ranks/world_secret.hpp"
#include "library/ranks/world_tracker.hpp"

namespace troupe::internal {
namespace {

class socket_links final : public rank_links {
 public:
  socket_links(std::shared_ptr<link_broker> broker, std::shared_ptr<buffer_pool> pool)
      : broker_(std::move(broker)), pool_(std::move(pool)) {}

  void begin(std::uint64_t generation, std::vector<peer> peers) override {
    broker_->submit([generation, pool = pool_, peers = std::move(peers)](link_manager& manager) {
      manager.link_on_demand(generation, pool, peers);
    });
  }

  void leave(std::function<void()> done) override {
    broker_->submit([done](link_manager& manager) { manager.leave_peers(done); });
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

/// What the links share with the thread that joins. They may outlive the session by a moment.
struct join_state {
  std::mutex mutex;
  std::condition_variable answered;
  std::shared_ptr<node> home;
  std::optional<message::link_closed> failed_dial;
  /// Null once the session is going.
  std::function<void(node_index, std::uint32_t)> start_node;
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
  linked_session(std::shared_ptr<rank_threads> threads, const communicator_options& options,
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
    join_->start_node = [this, advertised, pool = heap->pool()](node_index index,
                                                                std::uint32_t nodes) {
      const auto home =
          std::make_shared<node>(own_threads->actors(), cluster_of(options_, nodes - 1), index);
      home->use_links(links_);
      home->spawn(
          trainer_at{index},
          std::make_shared<rank_trainer>(
              rank_trainer_settings{
                  advertised, tracker_name_, own_calls,
                  std::make_shared<socket_links>(links_, pool), own_threads->blocking_thread(),
                  name_as_given(options_.given_names, setting::call_timeout), destinations_},
              *home));
      links_->listen(std::move(*socket_));
      join_->home = home;
    };
    links_ = link_broker::start(own_threads->actors(), std::move(settings));
  }

  ~linked_session() override {
    own_threads->end_polling();
    std::unique_lock lock(join_->mutex);
    join_->start_node = nullptr;
    const auto home = std::exchange(join_->home, nullptr);
    lock.unlock();
    links_->stop();
    if (home) {
      home->stop_all();
      home->wait_until_empty();
    }
  }

  void dial_until_admitted() {
    const auto began = std::chrono::steady_clock::now();
    log_throttle waiting_log;
    waiting_log.restart({});
    for (int attempt = 1;; ++attempt) {
      const auto failed = dial_once();
      const duration waited = std::chrono::steady_clock::now() - began;
      if (!failed)
        return;
      if (failed->refused)
        throw bad_input("cannot join {}: {}", tracker_name_, failed->cause);
      if (options_.connect_attempts && attempt >= *options_.connect_attempts)
        throw internal::failure("cannot join {} in {} attempts ({}): {}", tracker_name_, attempt,
                                name_as_given(options_.given_names, setting::connect_attempts),
                                failed->cause);
      if (waited > options_.start_timeout)
        throw internal::failure("cannot join {} within TROUPE_START_TIMEOUT ({}): {}",
                                tracker_name_, format_duration(options_.start_timeout),
                                failed->cause);
      if (waiting_log.is_due(waited))
        log_info("waiting for {}: {}", tracker_name_, failed->cause);
      std::this_thread::sleep_for(pause_after(attempt, options_.connect_attempts.has_value()));
    }
  }

 private:
  node& own_node() const override { return *join_->home; }

  link_settings settings_for(const std::string& host, std::uint64_t incarnation) const {
    link_settings settings{.cluster = cluster_of(options_, 1),
                           .here = unassigned,
                           .job = claim_of(options_, host),
                           .incarnation = incarnation,
                           .read_folder_id = [] { return ""; },
                           .secret = secret_for_rank(options_)};
    if (!options_.tls.empty())
      settings.tls.emplace(options_.tls);
    settings.place_payload = std::bind_front(&chunk_destinations::place, destinations_);
    settings.on_assigned = [join = join_](node_index index, std::uint32_t nodes) {
      const std::lock_guard lock(join->mutex);
      if (join->start_node)
        join->start_node(index, nodes);
      join->answered.notify_all();
    };
    settings.deliver = [join = join_](envelope&& mail) {
      const std::lock_guard lock(join->mutex);
      if (join->home) {
        join->home->deliver_here(std::move(mail));
      } else if (auto* const event = std::get_if<message::link_closed>(&mail.body)) {
        join->failed_dial = std::move(*event);
        join->answered.notify_all();
      }
    };
    return settings;
  }

  std::optional<message::link_closed> dial_once() {
    links_->dial(tracker_node, tracker_);
    std::unique_lock lock(join_->mutex);
    join_->answered.wait(lock, [this] { return join_->home || join_->failed_dial; });
    return std::exchange(join_->failed_dial, std::nullopt);
  }

  const communicator_options options_;
  const address tracker_;
  const std::string tracker_name_;
  const std::shared_ptr<join_state> join_ = std::make_shared<join_state>();
  const std::shared_ptr<chunk_destinations> destinations_ = std::make_shared<chunk_destinations>();
  std::optional<listener> socket_;
  std::shared_ptr<link_broker> links_;
};

}  // namespace

std::shared_ptr<session> join_over_links(std::shared_ptr<rank_threads> threads,
                                         const communicator_options& options,
                                         const std::shared_ptr<shared_heap>& heap,
                                         std::uint64_t incarnation) {
  auto joined = std::make_shared<linked_session>(std::move(threads), options, heap, incarnation);
  joined->dial_until_admitted();
  return joined;
}

}  // namespace troupe::internal
