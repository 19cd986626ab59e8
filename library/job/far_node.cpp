#include "library/job/far_node.hpp"

#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/make_actor.hpp>

#include "library/job/client_wire.hpp"

namespace troupe::internal {
namespace {

/// More than any model has, and less than fits a piece.
constexpr std::size_t longest_tensor_name = std::size_t{64} * 1024;

/// Whether one answer serves both. A program that asks again after each timeout thus stays within
/// the node's limit.
bool await_the_same(const any_request& one, const any_request& other) {
  const auto* const steps = std::get_if<await_steps>(&one);
  return one.index() == other.index() &&
         (steps == nullptr ? std::holds_alternative<await_outcome>(one)
                           : steps->steps == std::get<await_steps>(other).steps);
}

}  // namespace

caf::actor far_node::handle_of(actor_address address) {
  const std::lock_guard lock(mutex_);
  caf::actor& proxy = proxies_[address];
  if (!proxy) {
    caf::actor_config config;
    proxy = caf::make_actor<far_actor, caf::actor>(system_.next_actor_id(), system_.node(),
                                                   &system_, config, shared_from_this(), address);
  }
  return proxy;
}

void far_node::ask(actor_address to, any_request request, asker from) {
  // These outlast the lock, since the destructor of a program's actor may send.
  std::vector<asker> departed;
  std::unique_lock lock(mutex_);
  if (!links_) {
    lock.unlock();
    if (from.id.is_request())
      from.respond(last_reply(to, request));
    return;
  }
  if (open_question* const same = find_same(to, request)) {
    for (asker& earlier : std::exchange(same->askers, {}))
      (earlier.is_waiting() ? same->askers : departed).push_back(std::move(earlier));
    same->askers.push_back(std::move(from));
    return;
  }
  try {
    add_question(to, std::move(request), from);
  } catch (const error& cause) {
    lock.unlock();
    from.respond(caf::make_message(to_caf(cause)));
  }
}

far_node::open_question* far_node::find_same(actor_address to, const any_request& request) {
  for (auto& [number, question] : open_) {
    if (question.asked.to == to && await_the_same(question.asked.body, request))
      return &question;
  }
  return nullptr;
}

void far_node::add_question(actor_address to, any_request request, asker& from) {
  const auto* const values = std::get_if<get_values>(&request);
  const bool is_large = values != nullptr;
  if (is_large && values->tensor.size() > longest_tensor_name)
    throw bad_input("get_values: no tensor has a name of {} bytes", values->tensor.size());
  // One of the node's places is kept for the first of the large ones.
  if (!is_large && open_.size() - large_.size() + 1 >= most_open_questions)
    throw failure(
        "{} on node {} cannot take the request: {} of this process's are unanswered there",
        public_text(to), place_.node_name, open_.size() - large_.size());
  const std::uint64_t number = questions_++;
  open_question& added = open_[number] = {{number, to, std::move(request)}};
  added.askers.push_back(std::move(from));
  if (is_large)
    large_.push_back(number);
  if (!is_large || large_.size() == 1)
    send(added.asked);
}

void far_node::order_exit(actor_address to, const caf::error& reason) {
  const std::lock_guard lock(mutex_);
  if (links_)
    send(message::exit_order{to, fields_of(reason)});
}

void far_node::send(message::from_client next) {
  if (is_open_)
    send_to_node(*links_, place_.node, next);
  else
    unsent_.push_back(std::move(next));
}

void far_node::opened() {
  const std::lock_guard lock(mutex_);
  if (!links_)
    return;
  is_open_ = true;
  for (message::from_client& next : std::exchange(unsent_, {}))
    send(std::move(next));
}

void far_node::received(const frame::piece& next, const handle_maker& handle_at) {
  received_ += next.bytes;
  if (!next.last)
    return;
  message::to_client whole = read_from_node(std::exchange(received_, {}));
  if (auto* const given = std::get_if<message::answer>(&whole)) {
    answer(given->number, message_of(std::move(given->body), handle_at));
  } else if (const auto* const refused = std::get_if<message::no_answer>(&whole)) {
    answer(refused->number, caf::make_message(to_caf(refused->cause)));
  } else if (const std::lock_guard lock(mutex_); links_) {
    farewell_ = std::get<message::farewell>(std::move(whole));
    links_->hang_up(place_.node, "the job is over there");
  }
}

void far_node::answer(std::uint64_t number, const caf::message& reply) {
  std::unique_lock lock(mutex_);
  auto question = open_.extract(number);
  if (!question)
    return;
  if (std::erase(large_, number) > 0 && !large_.empty())
    send(open_.at(large_.front()).asked);
  lock.unlock();
  for (asker& each : question.mapped().askers)
    each.respond(reply);
}

void far_node::lose(const std::string& cause, bool refused) {
  std::unique_lock lock(mutex_);
  links_.reset();
  loss_.emplace(refused ? error_kind::bad_input : error_kind::failure,
                is_open_ ? fmt::format("lost node {}: {}", place_.node_name, cause)
                         : fmt::format("cannot link with node {} at {}: {}", place_.node_name,
                                       to_string(place_.where), cause));
  auto questions = std::exchange(open_, {});
  const auto proxies = std::exchange(proxies_, {});
  lock.unlock();
  for (auto& [number, question] : questions) {
    for (asker& each : question.askers)
      each.respond(last_reply(question.asked.to, question.asked.body));
  }
  for (const auto& [address, proxy] : proxies)
    static_cast<far_actor*>(caf::actor_cast<caf::abstract_actor*>(proxy))
        ->kill_proxy(nullptr, exit_reason_for(address));
}

caf::error far_node::exit_reason_for(actor_address address) const {
  if (!farewell_)
    return to_caf(
        error(loss_->kind(), fmt::format("{} is down: {}", public_text(address), loss_->what())));
  const auto ordered = std::ranges::find(farewell_->exits, address, &message::exit_order::to);
  return ordered == farewell_->exits.end() ? exit_reason_of(farewell_->end)
                                           : to_caf(ordered->reason);
}

/// What the job's end answers does not depend on whether the request came just before it.
caf::message far_node::last_reply(actor_address to, const any_request& request) const {
  if (!farewell_)
    return caf::make_message(exit_reason_for(to));
  const job_end& end = farewell_->end;
  if (caf::error failed = exit_reason_of(end))
    return caf::make_message(std::move(failed));
  const bool finished = end.how == ending::finished;
  if (std::holds_alternative<await_outcome>(request) || std::holds_alternative<stop_job>(request))
    return caf::make_message(job_outcome{finished, end.steps});
  if (const auto* wanted = std::get_if<await_steps>(&request); wanted && wanted->steps <= end.steps)
    return caf::make_message(steps_done{end.steps});
  return caf::make_message(
      to_caf(failure("{} has ended: the job {} on node {}", public_text(to),
                     finished ? "is finished" : "was stopped", place_.node_name)));
}

}  // namespace troupe::internal
