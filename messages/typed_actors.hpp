#pragma once

// The roles as statically typed CAF actors.

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>
#include <functional>

#include "messages/interfaces.hpp"

namespace troupe::internal {

/// A message in the mailbox of the actor that it is for.
template <class Message>
struct mail {
  std::uint64_t generation = 0;
  actor_address from;
  Message body;
};

/// An actor's note to itself, from a timer or an executor.
struct continuation {
  std::function<void()> action;
};

template <class List>
struct typed_actor_for;

template <class... Messages>
struct typed_actor_for<message_list<Messages...>> {
  using type = caf::typed_actor<caf::reacts_to<mail<Messages>>..., caf::reacts_to<continuation>>;
};

/// Such as `actor_of<role::worker>`. No message has a reply: request timeouts are costly in CAF,
/// and a request to a lost node never fails.
template <role Role>
using actor_of = typename typed_actor_for<typename message::accepted_by<Role>::list>::type;

}  // namespace troupe::internal

// These never meet CAF's serialiser: links encode them with `wire_writer`.
namespace caf {

template <class Message>
struct allowed_unsafe_message_type<troupe::internal::mail<Message>> : std::true_type {};

template <>
struct allowed_unsafe_message_type<troupe::internal::continuation> : std::true_type {};

}  // namespace caf
