#pragma once

// The reply to each public request, read from the actor's own logic. Each is none while the request
// must wait, and throws if it can never be answered. The arguments are those of an `actor_query`.

#include <optional>
#include <troupe/actors.hpp>

#include "learning/job/prepared_job.hpp"
#include "library/job/pending_requests.hpp"

namespace troupe::internal {

struct asked_actor {
  const prepared_job& job;
  const actor_view& view;
  const actor_logic* logic = nullptr;
};

actor_name public_name(actor_address address);

std::optional<actor_status> answer_to(get_status request, const asked_actor& actor);
std::optional<job_outcome> answer_to(await_outcome request, const asked_actor& actor);
std::optional<job_outcome> answer_to(stop_job request, const asked_actor& actor);
std::optional<trainer_cast> answer_to(get_cast request, const asked_actor& actor);
std::optional<worker_progress> answer_to(get_progress request, const asked_actor& actor);
std::optional<stub_versions> answer_to(get_versions request, const asked_actor& actor);
std::optional<server_values> answer_to(const get_values& request, const asked_actor& actor);
std::optional<steps_done> answer_to(await_steps request, const asked_actor& actor);

}  // namespace troupe::internal
