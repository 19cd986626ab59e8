#pragma once

// What a program asks of the roles, as include/troupe/actors.hpp lists it, and how that crosses the
// link between a client and a node:
//
//   client -> node   question, exit_order
//   node -> client   answer or no_answer, for each question; farewell
//
// A change to any of these structs, the public ones too, needs a new `protocol_version`.

#include <troupe/actors.hpp>
#include <variant>

#include "messages/job_end.hpp"

namespace troupe::internal {

/// A handle, as it crosses a link. Its receiver dials that node itself, so nothing is relayed.
struct actor_location {
  actor_address actor;
  node_index node = 0;
  std::string node_name;
  address where;
};

using any_request = std::variant<get_status, await_outcome, stop_job, get_cast, get_progress,
                                 get_versions, get_values, await_steps, find_trainer, find_worker,
                                 find_stub, find_server, find_barrier>;

using any_reply = std::variant<actor_status, job_outcome, trainer_cast, worker_progress,
                               stub_versions, server_values, steps_done, actor_location>;

/// A client's request within the node, and the reply to it. That leaves a location as it is.
struct client_request {
  any_request body;
};

struct client_reply {
  any_reply body;
};

/// A `caf::error`, with its context if that is one string.
struct error_fields {
  std::uint64_t category = 0;
  std::uint8_t code = 0;
  std::string text;
};

/// How many questions a client may have unanswered at one node. Only one of them may be a
/// `get_values`, whose answer is large.
inline constexpr std::size_t most_open_questions = 256;

namespace message {

struct question {
  std::uint64_t number = 0;
  actor_address to;
  any_request body;
};

struct exit_order {
  actor_address to;
  error_fields reason;
};

struct answer {
  std::uint64_t number = 0;
  any_reply body;
};

struct no_answer {
  std::uint64_t number = 0;
  error_fields cause;
};

/// The node's part in the job is over. The client hangs up, which shows that it has heard.
struct farewell {
  job_end end;
  /// Of the actors that were told to exit.
  std::vector<exit_order> exits;
};

using from_client = std::variant<question, exit_order>;
using to_client = std::variant<answer, no_answer, farewell>;

}  // namespace message
}  // namespace troupe::internal

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::internal::client_request)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::internal::client_reply)
