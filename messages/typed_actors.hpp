#pragma once

// The roles as statically typed CAF actors.

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>
#include <functional>
#include <variant>

#include "messages/interfaces.hpp"

namespace troupe::internal {

template <class... Messages>
std::variant<Messages...> variant_of(message_list<Messages...> list);

/// A message in the mailbox of an actor. It can hold only what that role accepts.
///
/// A type for each message would be checked no more strictly. But CAF's code for one type takes
/// half a second to compile, and CAF finds a handler by trying each in turn.
template <role Role>
struct mail {
  std::uint64_t generation = 0;
  actor_address from;
  decltype(variant_of(typename message::accepted_by<Role>::list{})) body;
};

/// A function for an actor to run, from a timer or an executor.
struct continuation {
  std::function<void()> action;
};

/// Such as `actor_of<role::worker>`: what the roles send each other. None of it is a request, since
/// CAF keeps a request's timeout until it expires, whether or not the reply has come.
template <role Role>
using actor_of = caf::typed_actor<caf::reacts_to<mail<Role>>, caf::reacts_to<continuation>>;

}  // namespace troupe::internal

// These never meet CAF's serialiser: links encode them with `wire_writer`.
namespace caf {

template <troupe::internal::role Role>
struct allowed_unsafe_message_type<troupe::internal::mail<Role>> : std::true_type {};

template <>
struct allowed_unsafe_message_type<troupe::internal::continuation> : std::true_type {};

}  // namespace caf
