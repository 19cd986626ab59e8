#include "library/job/client_service.hpp"

#include <caf/actor_system.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "actors/runtime/caf_logger_guard.hpp"
#include "actors/runtime/log.hpp"
#include "library/job/caf_messages.hpp"
#include "library/job/client_wire.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {
namespace {

/// The longest that a frozen client keeps a node from exiting. The Tracker waits longer for nodes.
constexpr duration farewell_time = std::chrono::seconds(1);

/// Stands for one client among the node's actors.
class client_actor final : public caf::event_based_actor {
 public:
  client_actor(caf::actor_config& config, std::shared_ptr<job_actors> actors,
               std::shared_ptr<link_driver> links, node_index client)
      : event_based_actor(config),
        actors_(std::move(actors)),
        links_(std::move(links)),
        client_(client) {}

  const char* name() const override { return "client"; }

  void take(const message::question& asked) {
    const bool is_large = std::holds_alternative<get_values>(asked.body);
    const caf::actor receiver = actors_->find(asked.to);
    if (open_ >= most_open_questions || (is_large && has_large_open_)) {
      links_->hang_up(client_, "it asked too much at once");
    } else if (!receiver) {
      refuse(asked.number,
             to_caf(failure("that actor is not on its node any more; find it again")));
    } else {
      ++open_;
      has_large_open_ = has_large_open_ || is_large;
      forward(receiver, asked, is_large);
    }
  }

  void take(const message::exit_order& order) {
    if (const caf::actor receiver = actors_->find(order.to))
      send_exit(receiver, to_caf(order.reason));
  }

  /// One that is too large for this node's memory costs the client its link, and the job nothing.
  void tell(const message::to_client& next) {
    try {
      send_to_client(*links_, client_, next);
    } catch (const std::exception& cause) {
      links_->hang_up(client_, cause.what());
    }
  }

 private:
  caf::behavior make_behavior() override {
    return {[](continuation& next) { next.action(); }};
  }

  /// It needs no timeout: the client keeps its own, and this actor exits with the client's link.
  void forward(const caf::actor& receiver, const message::question& asked, bool is_large) {
    const auto count_answered = [this, is_large] {
      --open_;
      has_large_open_ = has_large_open_ && !is_large;
    };
    request(receiver, caf::infinite, client_request{asked.body})
        .then(
            [this, count_answered, number = asked.number](client_reply& reply) {
              count_answered();
              tell(message::answer{number, std::move(reply.body)});
            },
            [this, count_answered, number = asked.number](caf::error& cause) {
              count_answered();
              refuse(number, cause);
            });
  }

  void refuse(std::uint64_t number, const caf::error& cause) {
    tell(message::no_answer{number, fields_of(cause)});
  }

  const std::shared_ptr<job_actors> actors_;
  const std::shared_ptr<link_driver> links_;
  const node_index client_;
  std::size_t open_ = 0;
  bool has_large_open_ = false;
};

void run_in_client(const caf::actor& handle, std::function<void(client_actor&)> action) {
  auto* const actor = static_cast<client_actor*>(caf::actor_cast<caf::abstract_actor*>(handle));
  caf::anon_send(handle, continuation{[actor, action = std::move(action)] { action(*actor); }});
}

void send_farewell(const caf::actor& client, const message::farewell& last) {
  run_in_client(client, [last](client_actor& actor) { actor.tell(last); });
}

}  // namespace

void client_service::opened(node_index client) {
  const std::lock_guard lock(mutex_);
  if (!links_)
    return;
  log_debug("client {} has joined", client - first_client);
  const caf_logger_guard logger;
  clients_[client] = system_.spawn<client_actor>(actors_, links_, client);
  if (farewell_)
    send_farewell(clients_[client], *farewell_);
}

void client_service::received(node_index client, frame::piece next) {
  if (!next.last)
    throw failure("it sent a request in pieces");
  message::from_client whole = read_from_client(next.bytes);
  const std::lock_guard lock(mutex_);
  const auto found = clients_.find(client);
  if (found == clients_.end())
    return;
  run_in_client(found->second, [whole = std::move(whole)](client_actor& actor) {
    std::visit([&](const auto& body) { actor.take(body); }, whole);
  });
}

void client_service::closed(node_index client, const std::string& cause, bool /*refused*/) {
  log_debug("client {} has left: {}", client - first_client, cause);
  const std::lock_guard lock(mutex_);
  if (const auto gone = clients_.extract(client))
    caf::anon_send_exit(gone.mapped(), caf::exit_reason::remote_link_unreachable);
  client_left_.notify_all();
}

void client_service::say_farewell(const job_end& end) {
  const message::farewell last{end, actors_->exits()};
  std::unique_lock lock(mutex_);
  farewell_ = last;
  for (const auto& entry : clients_)
    send_farewell(entry.second, last);
  client_left_.wait_for(lock, farewell_time, [this] { return clients_.empty(); });
}

std::size_t client_service::count() const {
  const std::lock_guard lock(mutex_);
  return clients_.size();
}

void client_service::stop() {
  const std::lock_guard lock(mutex_);
  links_.reset();
  for (const auto& entry : std::exchange(clients_, {}))
    caf::anon_send_exit(entry.second, caf::exit_reason::user_shutdown);
}

}  // namespace troupe::internal
