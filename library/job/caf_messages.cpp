#include "library/job/caf_messages.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>

namespace troupe {
namespace internal {
namespace {

constexpr caf::atom_value error_category = caf::atom("troupe");

template <class... Requests>
std::optional<any_request> match_request(const caf::type_erased_tuple& content,
                                         std::type_identity<std::variant<Requests...>> /*all*/) {
  std::optional<any_request> found;
  static_cast<void>(
      ((content.match_element<Requests>(0) && (found = content.get_as<Requests>(0), true)) || ...));
  return found;
}

template <class... Requests, class... Replies>
bool is_among(const any_request& request,
              caf::detail::type_list<
                  caf::typed_mpi<caf::detail::type_list<Requests>, Replies>...> /*signatures*/) {
  return (std::holds_alternative<Requests>(request) || ...);
}

/// Calls `action` with a null handle of the role's public type.
template <class Action>
auto with_interface(role kind, Action action) {
  switch (kind) {
    case role::tracker:
      return action(tracker_actor());
    case role::trainer:
      return action(trainer_actor());
    case role::worker:
      return action(worker_actor());
    case role::stub:
      return action(stub_actor());
    case role::server:
      return action(server_actor());
    case role::barrier:
      return action(barrier_actor());
    default:
      throw failure("a Collective or a Monitor has no handle");
  }
}

}  // namespace

std::optional<any_request> request_in(const caf::type_erased_tuple& content) {
  return content.size() == 1 ? match_request(content, std::type_identity<any_request>{})
                             : std::nullopt;
}

bool is_request_for(role kind, const any_request& request) {
  return with_interface(kind, [&]<class Handle>(const Handle& /*null*/) {
    return is_among(request, typename Handle::signatures{});
  });
}

caf::message message_of(any_reply reply, const handle_maker& handle_at) {
  return std::visit(
      [&]<class Reply>(Reply& body) {
        if constexpr (std::is_same_v<Reply, actor_location>)
          return with_interface(body.actor.kind, [&]<class Handle>(const Handle& /*null*/) {
            return caf::make_message(caf::actor_cast<Handle>(handle_at(body)));
          });
        else
          return caf::make_message(std::move(body));
      },
      reply);
}

caf::error to_caf(const error& cause) {
  return {static_cast<std::uint8_t>(cause.kind()), error_category,
          caf::make_message(std::string(cause.what()))};
}

caf::error exit_reason_of(const job_end& end) {
  try {
    throw_if_failed(end);
    return {};
  } catch (const error& cause) {
    return to_caf(cause);
  }
}

error_fields fields_of(const caf::error& cause) {
  constexpr std::size_t longest_text = std::size_t{64} * 1024;
  if (!cause)
    return {};
  error_fields fields{static_cast<std::uint64_t>(cause.category()), cause.code()};
  if (cause.context().match_elements<std::string>())
    fields.text = cause.context().get_as<std::string>(0).substr(0, longest_text);
  return fields;
}

caf::error to_caf(const error_fields& fields) {
  return {fields.code, static_cast<caf::atom_value>(fields.category),
          fields.text.empty() ? caf::message() : caf::make_message(fields.text)};
}

actor_name public_name(actor_address address) {
  // No program is shown a Monitor.
  constexpr std::array roles = {actor_role::tracker,   actor_role::trainer, actor_role::worker,
                                actor_role::stub,      actor_role::server,  actor_role::barrier,
                                actor_role::collective};
  return {roles.at(static_cast<std::size_t>(address.kind)), address.index};
}

std::string public_text(actor_address address) {
  return to_string(public_name(address));
}

caf::actor_system& require_io(caf::actor_system& system) {
  if (!system.has_middleman())
    throw bad_input(
        "the actor system lacks CAF's I/O module; call load<caf::io::middleman>() on its config");
  return system;
}

}  // namespace internal

std::string to_string(const actor_name& name) {
  const std::string role(internal::role_names.at(static_cast<std::size_t>(name.role)));
  const bool is_only_one = name.role == actor_role::tracker || name.role == actor_role::barrier;
  return is_only_one ? role : fmt::format("{} {}", role, name.index);
}

error error_of(const caf::error& cause) {
  if (cause && cause.category() == internal::error_category &&
      cause.context().match_elements<std::string>())
    return {static_cast<error_kind>(cause.code()), cause.context().get_as<std::string>(0)};
  if (cause == caf::sec::request_receiver_down)
    return internal::failure("the actor has ended; keep its hosted_job for as long as you ask it");
  return {error_kind::failure, caf::actor_system_config::render(cause)};
}

}  // namespace troupe
