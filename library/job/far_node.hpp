#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "actors/runtime/links/frames.hpp"
#include "actors/runtime/links/link_driver.hpp"
#include "library/job/caf_messages.hpp"
#include "library/job/far_actor.hpp"

namespace troupe::internal {

/// A client's side of one link, from the dial to the loss: the proxies of that node's actors, and
/// the requests that they have taken. Any thread may use it.
class far_node : public std::enable_shared_from_this<far_node> {
 public:
  /// `first` gives the node.
  far_node(caf::actor_system& system, std::shared_ptr<link_driver> links, actor_location first)
      : system_(system), place_(std::move(first)), links_(std::move(links)) {}

  /// The same proxy each time. Not to be called after `lose`.
  caf::actor handle_of(actor_address address);

  /// Leads to a reply or an error, whatever becomes of the node.
  void ask(actor_address to, any_request request, asker from);
  void order_exit(actor_address to, const caf::error& reason);

  // From the link.
  void opened();
  void received(const frame::piece& next, const handle_maker& handle_at);

  /// Fails every request, now and later, and kills the proxies.
  void lose(const std::string& cause, bool refused);

 private:
  struct open_question {
    message::question asked;
    std::vector<asker> askers;
  };

  /// An open question whose answer serves this request too, or null.
  open_question* find_same(actor_address to, const any_request& request);

  /// Throws if the node cannot take the request.
  void add_question(actor_address to, any_request request, asker& from);
  void send(message::from_client next);
  void answer(std::uint64_t number, const caf::message& reply);

  /// For a node that is gone.
  caf::error exit_reason_for(actor_address address) const;
  caf::message last_reply(actor_address to, const any_request& request) const;

  caf::actor_system& system_;
  const actor_location place_;
  /// Of a message whose last piece is yet to come. Only the link touches it.
  std::string received_;

  std::mutex mutex_;
  /// Null once the node is gone. After that, nothing below changes.
  std::shared_ptr<link_driver> links_;
  bool is_open_ = false;
  std::vector<message::from_client> unsent_;
  std::map<actor_address, caf::actor> proxies_;
  std::uint64_t questions_ = 0;
  std::map<std::uint64_t, open_question> open_;
  /// The open `get_values`, of which only the first is sent.
  std::deque<std::uint64_t> large_;
  std::optional<message::farewell> farewell_;
  std::optional<error> loss_;
};

}  // namespace troupe::internal
