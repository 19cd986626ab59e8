#pragma once

// The reply to each public request, read from the actor's own logic.

#include <optional>

#include "actors/runtime/actor_logic.hpp"
#include "learning/job/prepared_job.hpp"
#include "messages/requests.hpp"

namespace troupe::internal {

/// What is known of an actor at one moment.
struct actor_view {
  actor_address address;
  node_index node = 0;
  bool started = false;
  bool running = false;
  /// The newest generation has put it on a node of another process.
  bool elsewhere = false;
  std::uint64_t generation = 0;
  std::uint64_t handled = 0;
  std::optional<job_end> end;
};

struct asked_actor {
  const prepared_job& job;
  const actor_view& view;
  /// That of the running actor, or after the end that of the last one. Otherwise it is null.
  const actor_logic* logic = nullptr;
  std::string_view node_name;
};

/// None while the request must wait, which it never does once the view has an end. Throws if it can
/// never be answered. The request must be one for the actor's role.
std::optional<any_reply> reply_to(const any_request& request, const asked_actor& actor);

}  // namespace troupe::internal
