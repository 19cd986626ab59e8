#include "library/job/public_answers.hpp"

#include <algorithm>

#include "actors/barrier/barrier.hpp"
#include "actors/server/server.hpp"
#include "actors/stub/stub.hpp"
#include "actors/tracker/job_tracker.hpp"
#include "actors/trainer/trainer.hpp"
#include "actors/worker/worker.hpp"
#include "config/names.hpp"
#include "library/job/caf_messages.hpp"

namespace troupe::internal {
namespace {

std::vector<actor_name> public_names(const std::vector<actor_address>& addresses) {
  std::vector<actor_name> names(addresses.size());
  std::transform(addresses.begin(), addresses.end(), names.begin(), public_name);
  return names;
}

/// Lets a request wait for `wanted`, unless that can no longer come.
std::nullopt_t keep_waiting(const actor_view& view, std::string_view wanted) {
  if (!view.elsewhere && !view.end)
    return std::nullopt;
  const std::string name = public_text(view.address);
  if (view.elsewhere)
    throw failure(
        "{} has no {}: since a node was lost, it runs elsewhere; ask the Tracker to find it", name,
        wanted);
  throw_if_failed(*view.end);
  if (view.end->how == ending::stopped)
    throw failure("{} has no {}: the job was stopped first; run it again to go on", name, wanted);
  throw failure(
      "{} has no {}: the job was already finished, so it never ran; read the run's folder", name,
      wanted);
}

std::size_t find_dense_tensor(const graph& model, const std::string& name) {
  std::vector<std::string_view> names;
  names.reserve(model.parameters.size());
  for (const parameter& tensor : model.parameters)
    names.emplace_back(tensor.name);
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end())
    throw bad_input("get_values: the model has no dense tensor \"{}\"; {}", excerpt(name),
                    suggest_name(name, names));
  return static_cast<std::size_t>(found - names.begin());
}

std::optional<actor_status> answer_to(get_status /*request*/, const asked_actor& actor) {
  const actor_view& view = actor.view;
  actor_status status{public_name(view.address), actor_state::unstarted,
                      std::string(actor.node_name), view.generation, view.handled};
  if (view.running) {
    status.state = actor_state::running;
    status.waiting_for = public_names(actor.logic->waiting_for().value_or(awaited{}).whom);
  } else if (view.started) {
    status.state = view.end ? actor_state::ended : actor_state::unplaced;
  }
  return status;
}

std::optional<job_outcome> answer_to(await_outcome /*request*/, const asked_actor& actor) {
  const std::optional<job_end>& end = actor.view.end;
  if (!end)
    return std::nullopt;
  throw_if_failed(*end);
  return job_outcome{end->how == ending::finished, end->steps};
}

std::optional<job_outcome> answer_to(stop_job /*request*/, const asked_actor& actor) {
  return answer_to(await_outcome{}, actor);
}

std::optional<trainer_cast> answer_to(get_cast /*request*/, const asked_actor& actor) {
  const auto* const logic = static_cast<const trainer*>(actor.logic);
  if (logic == nullptr || actor.view.generation == 0)
    return keep_waiting(actor.view, "cast");
  return trainer_cast{actor.view.generation, public_names(logic->spawned())};
}

std::optional<worker_progress> answer_to(get_progress /*request*/, const asked_actor& actor) {
  const auto* const logic = static_cast<const worker*>(actor.logic);
  if (logic == nullptr)
    return keep_waiting(actor.view, "progress");
  const loss_totals& totals = logic->last_totals();
  return worker_progress{logic->steps_done(), totals.weight > 0
                                                  ? std::optional{totals.loss / totals.weight}
                                                  : std::nullopt};
}

std::optional<stub_versions> answer_to(get_versions /*request*/, const asked_actor& actor) {
  const auto* const logic = static_cast<const stub*>(actor.logic);
  if (logic == nullptr)
    return keep_waiting(actor.view, "versions");
  stub_versions held;
  for (const auto& [bucket, version] : logic->bucket_versions()) {
    for (const piece& run : actor.job.layout.buckets[bucket].pieces)
      held.tensors[actor.job.model->parameters[run.parameter].name] = version;
  }
  return held;
}

std::optional<server_values> answer_to(const get_values& request, const asked_actor& actor) {
  const std::size_t tensor = find_dense_tensor(*actor.job.model, request.tensor);
  const auto* const logic = static_cast<const server*>(actor.logic);
  const std::vector<slice>& slices = actor.job.layout.slices;
  // Nothing is copied until all of them are at rest at one version.
  std::vector<std::pair<const slice_version*, piece>> parts;
  for (std::uint32_t index = 0; index < slices.size(); ++index) {
    for (const piece& run : slices[index].pieces) {
      if (run.parameter != tensor ||
          slices[index].server != actor.view.address.index % actor.job.spec.cluster.servers)
        continue;
      const slice_version* const held = logic == nullptr ? nullptr : logic->slice_at_rest(index);
      if (held == nullptr || (!parts.empty() && parts.front().first->version != held->version))
        return keep_waiting(actor.view, "values of " + request.tensor);
      parts.emplace_back(held, run);
    }
  }
  const auto& dimensions = actor.job.model->parameters[tensor].dimensions;
  server_values reply{{dimensions.begin(), dimensions.end()}};
  for (const auto& [held, run] : parts) {
    const auto values = held->values.view<float>().subspan(run.offset, run.elements.count);
    reply.slices.push_back({held->version, run.elements.first, {values.begin(), values.end()}});
  }
  return reply;
}

std::optional<steps_done> answer_to(await_steps request, const asked_actor& actor) {
  const auto* const logic = static_cast<const barrier*>(actor.logic);
  if (logic == nullptr && !actor.view.end)
    return std::nullopt;
  const std::uint64_t done = logic != nullptr ? logic->steps_done() : actor.view.end->steps;
  if (done >= request.steps)
    return steps_done{done};
  if (request.steps > actor.job.total_steps)
    throw bad_input("await_steps: {} were asked for, but the job has only {}", request.steps,
                    std::max(done, actor.job.total_steps));
  // This is called after each of the Barrier's messages, so it formats nothing until the end.
  if (!actor.view.end)
    return std::nullopt;
  return keep_waiting(actor.view, fmt::format("more than {} steps done", done));
}

std::optional<actor_location> locate(actor_address wanted, std::size_t count,
                                     const asked_actor& actor) {
  if (wanted.index >= count && (is_numbered(wanted.kind) || !is_joiner(wanted.index)))
    throw bad_input("the job has no {}; the last index is {}", public_text(wanted), count - 1);
  if (actor.view.end) {
    throw_if_failed(*actor.view.end);
    throw failure("cannot find {}: the job is over", public_text(wanted));
  }
  const auto* const logic = static_cast<const job_tracker*>(actor.logic);
  if (logic == nullptr && actor.view.elsewhere)
    throw failure("cannot find {}: another node has become the Tracker; join the job again",
                  public_text(wanted));
  const placement* const placed = logic == nullptr ? nullptr : logic->running_actors();
  if (placed == nullptr)
    return std::nullopt;
  const node_index host = host_of(wanted, *placed).value();
  const std::string node_name = logic->node_name(host);
  const std::optional<address> where = logic->address_of(host);
  if (!where)
    throw failure("cannot find {}: the job goes on without node {}", public_text(wanted),
                  node_name);
  if (wanted.kind == role::stub && std::ranges::count(placed->workers, host) == 0)
    throw failure("cannot find {}: node {} has no Worker", public_text(wanted), node_name);
  return actor_location{wanted, host, node_name, *where};
}

std::optional<actor_location> answer_to(find_trainer request, const asked_actor& actor) {
  return locate(trainer_at{request.node}, actor.job.spec.cluster.nodes.size(), actor);
}

std::optional<actor_location> answer_to(find_worker request, const asked_actor& actor) {
  return locate(worker_at{request.rank}, actor.job.spec.cluster.all_workers(), actor);
}

std::optional<actor_location> answer_to(find_stub request, const asked_actor& actor) {
  return locate(stub_at{request.node}, actor.job.spec.cluster.nodes.size(), actor);
}

std::optional<actor_location> answer_to(find_server request, const asked_actor& actor) {
  return locate(server_at{request.number}, actor.job.spec.cluster.all_servers(), actor);
}

std::optional<actor_location> answer_to(find_barrier /*request*/, const asked_actor& actor) {
  return locate(the_barrier, 1, actor);
}

}  // namespace

std::optional<any_reply> reply_to(const any_request& request, const asked_actor& actor) {
  return std::visit(
      [&](const auto& body) -> std::optional<any_reply> {
        auto reply = answer_to(body, actor);
        if (!reply)
          return std::nullopt;
        return any_reply(std::move(*reply));
      },
      request);
}

}  // namespace troupe::internal
