#pragma once

// Between what a program's actors send and receive, and the structs of messages/requests.hpp.

#include <caf/actor.hpp>
#include <caf/message.hpp>
#include <caf/type_erased_tuple.hpp>
#include <functional>
#include <optional>

#include "messages/requests.hpp"

namespace troupe::internal {

/// None if the message is no public request.
std::optional<any_request> request_in(const caf::type_erased_tuple& content);

/// Whether the role's public interface has that request.
bool is_request_for(role kind, const any_request& request);

using handle_maker = std::function<caf::actor(const actor_location&)>;

/// A location becomes a handle of its role's type.
caf::message message_of(any_reply reply, const handle_maker& handle_at);

/// `error_of` turns it back.
caf::error to_caf(const error& cause);

/// None unless the job failed.
caf::error exit_reason_of(const job_end& end);

error_fields fields_of(const caf::error& cause);
caf::error to_caf(const error_fields& fields);

actor_name public_name(actor_address address);

/// Such as `worker 2`.
std::string public_text(actor_address address);

/// Refuses a system that lacks CAF's I/O module.
caf::actor_system& require_io(caf::actor_system& system);

}  // namespace troupe::internal
