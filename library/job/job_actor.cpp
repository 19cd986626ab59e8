#include "library/job/job_actor.hpp"

#include <caf/send.hpp>

#include "library/job/caf_messages.hpp"
#include "library/job/job_actors.hpp"
#include "messages/typed_actors.hpp"

namespace troupe::internal {

job_actor::job_actor(caf::actor_config& config, std::shared_ptr<job_actors> all, actor_view first,
                     bool keeps_last_logic)
    : role_actor(config, first.address.kind),
      all_(std::move(all)),
      view_(std::move(first)),
      keeps_last_logic_(keeps_last_logic) {}

/// CAF lets no handler see a `kill`, which a link passes on too. It would fail the whole job.
void job_actor::enqueue(caf::mailbox_element_ptr mail, caf::execution_unit* host) {
  const caf::type_erased_tuple& content = mail->content();
  if (content.type_token() == caf::make_type_token<caf::exit_msg>()) {
    mail = caf::make_mailbox_element(nullptr, caf::make_message_id(), {},
                                     continuation{[this, exit = content.get_as<caf::exit_msg>(0)] {
                                       unlink_from(exit.source);
                                       take_exit(exit.reason);
                                     }});
  }
  role_actor::enqueue(std::move(mail), host);
}

caf::behavior job_actor::make_behavior() {
  caf::behavior from_other_roles = role_actor::make_behavior();
  // Requests are matched only after all that the roles send each other, and so cost those nothing.
  set_default_handler([this](caf::scheduled_actor*, caf::message_view& mail) {
    take_request(mail.content());
    return caf::result<caf::message>{caf::delegated<caf::message>{}};
  });
  set_down_handler([this](caf::down_msg& down) { forget_asker(down.source); });
  all_->update(view_);
  return from_other_roles;
}

void job_actor::take_request(const caf::type_erased_tuple& content) {
  const bool is_a_clients = content.size() == 1 && content.match_element<client_request>(0);
  std::optional<any_request> body =
      is_a_clients ? content.get_as<client_request>(0).body : request_in(content);
  caf::response_promise promise = make_response_promise();
  if (!body || !is_request_for(view_.address.kind, *body)) {
    if (!promise.async())
      promise.deliver(to_caf(bad_input("{} takes no such request", public_text(view_.address))));
    return;
  }
  meter_.count(*body);
  open_request request{std::move(*body), std::move(promise), is_a_clients};
  if (try_answer(request))
    return;
  if (std::holds_alternative<stop_job>(request.body))
    all_->stop(true);
  if (!request.promise.pending())
    return;
  const caf::strong_actor_ptr asker = request.promise.next();
  if (askers_.insert(caf::actor_cast<caf::actor_addr>(asker)).second)
    monitor(asker);
  const auto* const awaited_steps = std::get_if<await_steps>(&request.body);
  const std::uint64_t place = awaited_steps == nullptr ? 0 : awaited_steps->steps;
  waiting_.emplace(place, std::move(request));
}

void job_actor::forget_asker(const caf::actor_addr& asker) {
  askers_.erase(asker);
  std::erase_if(waiting_, [&](const auto& entry) { return entry.second.promise.next() == asker; });
}

const actor_logic* job_actor::update_view() {
  const running_logic* const current = running();
  // A Tracker runs before it has placed anything, itself included.
  view_.running = current != nullptr && (!view_.elsewhere || view_.address.kind == role::tracker);
  if (current != nullptr) {
    view_.generation = current->logic()->generation();
    view_.handled = current->record().handled;
  }
  if (view_.running)
    return current->logic().get();
  // Until the job's end, a thread may still work for that logic.
  return view_.end ? last_logic_.get() : nullptr;
}

bool job_actor::try_answer(open_request& request) {
  const auto start = clock().now();
  try {
    if (!view_.started && !std::holds_alternative<get_status>(request.body))
      all_->require_started();
    const actor_logic* const logic = update_view();
    std::optional<any_reply> reply =
        reply_to(request.body, {all_->prepared(), view_, logic, all_->node_name(view_.node)});
    if (!reply)
      return false;
    meter_.count_reply(*reply);
    request.promise.deliver(
        request.is_a_clients
            ? caf::make_message(client_reply{std::move(*reply)})
            : message_of(std::move(*reply), std::bind_front(&job_actors::handle_at, all_.get())));
  } catch (const error& cause) {
    request.promise.deliver(to_caf(cause));
  } catch (const std::exception& cause) {
    request.promise.deliver(to_caf(failure("cannot make the reply: {}", cause.what())));
  }
  meter_.add_time(request.body, clock().now() - start);
  return true;
}

void job_actor::acted() {
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    if (try_answer(entry->second))
      entry = waiting_.erase(entry);
    else if (entry->first == 0)
      ++entry;
    else
      return;  // The others await still more steps.
  }
}

void job_actor::refresh() {
  all_->update(view_);
  if (view_.elsewhere)
    last_logic_.reset();
  for (auto entry = waiting_.begin(); entry != waiting_.end();)
    entry = try_answer(entry->second) ? waiting_.erase(entry) : std::next(entry);
  if (exit_reason_ && all_->release(view_.address, exit_reason_))
    quit(exit_reason_);
}

void job_actor::logic_began() {
  view_.node = running()->here();
  last_logic_.reset();
  refresh();
}

void job_actor::logic_ends() {
  meter_ = {};
  update_view();
  if (keeps_last_logic_ && !view_.elsewhere)
    last_logic_ = running()->logic();
}

/// The job needs the actor's work until its nodes have left at a checkpoint.
void job_actor::take_exit(const caf::error& reason) {
  if (!reason || exit_reason_)
    return;
  exit_reason_ = reason;
  refresh();
}

void job_actor::quit_with_outcome() {
  quit(view_.end ? exit_reason_of(*view_.end) : caf::error());
}

void job_actor::on_exit() {
  role_actor::on_exit();
  for (auto& entry : std::exchange(waiting_, {}))
    entry.second.promise.deliver(
        to_caf(failure("{} was ended before it could answer", public_text(view_.address))));
  last_logic_.reset();
  std::exchange(all_, nullptr)->forget(view_.address, this);
}

}  // namespace troupe::internal
