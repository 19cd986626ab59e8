#include "library/job/far_actor.hpp"

#include <caf/system_messages.hpp>

#include "library/job/caf_messages.hpp"
#include "library/job/far_node.hpp"

namespace troupe::internal {
namespace {

bool has_exited(const caf::strong_actor_ptr& actor) {
  return actor->get()->getf(caf::abstract_actor::is_terminated_flag);
}

}  // namespace

bool asker::is_waiting() const {
  return !stages.empty() || (sender && !has_exited(sender));
}

void asker::respond(caf::message reply) {
  if (!stages.empty()) {
    const caf::strong_actor_ptr next = std::move(stages.back());
    stages.pop_back();
    next->enqueue(
        caf::make_mailbox_element(std::move(sender), id, std::move(stages), std::move(reply)),
        nullptr);
  } else if (sender) {
    sender->enqueue(std::move(proxy), id.response_id(), std::move(reply), nullptr);
  }
}

void far_actor::enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* /*host*/) {
  const caf::type_erased_tuple& content = mail->content();
  if (content.match_elements<caf::exit_msg>()) {
    take_exit(content.get_as<caf::exit_msg>(0), mail->sender != nullptr);
    return;
  }
  asker from{ctrl(), std::move(mail->sender), mail->mid, std::move(mail->stages)};
  std::optional<any_request> request = request_in(content);
  if (request)
    home_->ask(address_, std::move(*request), std::move(from));
  else if (from.id.is_request())
    from.respond(
        caf::make_message(to_caf(bad_input("{} takes no such request", public_text(address_)))));
}

/// A link exists only in this process, so the node hears nothing of one if the process is lost.
void far_actor::take_exit(const caf::exit_msg& exit, bool has_sender) {
  const auto source = caf::actor_cast<caf::strong_actor_ptr>(exit.source);
  // CAF refuses a link to a dead actor under this proxy's lock, which unlinking would take again.
  if (has_sender || !source || !has_exited(source))
    unlink_from(exit.source);
  if (exit.reason)
    home_->order_exit(address_, exit.reason);
}

void far_actor::kill_proxy(caf::execution_unit* host, caf::error reason) {
  cleanup(std::move(reason), host);
}

}  // namespace troupe::internal
