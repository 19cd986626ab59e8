#include "actors/monitor/measures.hpp"

#include <algorithm>
#include <array>

namespace troupe::internal {
namespace {

constexpr bool counter = true;
constexpr bool gauge = false;

// clang-format off
constexpr auto catalogue = std::to_array<measure_entry>({
  {measure::mailbox_messages, measure_scope::actor, "mailbox_messages", gauge, "",
   "Messages that wait in its mailbox."},
  {measure::messages, measure_scope::actor, "messages", counter, "type",
   "Messages that it has handled."},
  {measure::handling_seconds, measure_scope::actor, "handling_seconds", counter, "type",
   "Time in its message handlers."},
  {measure::dropped_messages, measure_scope::actor, "dropped_messages", counter, "",
   "Messages of another generation, which it dropped."},
  {measure::sent_bytes, measure_scope::actor, "sent_bytes", counter, "type",
   "Bytes of tensors, keys and rows in the messages that it sent, to any node."},
  {measure::received_bytes, measure_scope::actor, "received_bytes", counter, "type",
   "Bytes of tensors, keys and rows in the messages that it handled."},
  {measure::work_seconds, measure_scope::actor, "work_seconds", counter, "",
   "Time of its finished tasks on compute and storage threads."},
  {measure::steps, measure_scope::actor, "steps", counter, "",
   "Training steps that a Worker, or the Barrier, has done in this generation."},
  {measure::step_seconds, measure_scope::actor, "step_seconds", counter, "part",
   "A Worker's time in training steps: data, compute or waiting."},
  {measure::samples, measure_scope::actor, "samples", counter, "",
   "Rows of the steps that the Barrier has heard in this generation."},
  {measure::staleness_steps, measure_scope::actor, "staleness_steps", gauge, "",
   "The lead of the fastest worker group over the slowest, as the Barrier sees it."},
  {measure::late_seconds, measure_scope::actor, "late_seconds", counter, "worker",
   "Time for which the Barrier lacked only this Worker."},
  {measure::held_rows, measure_scope::actor, "table_rows", gauge, "table",
   "Rows of a sparse table that a Server holds."},
  {measure::held_bytes, measure_scope::actor, "table_bytes", gauge, "table",
   "Their memory, with optimizer state, index and keys that await admission."},
  {measure::peer_credits_used, measure_scope::actor, "credits_used", gauge, "peer",
   "Chunks that a Collective has sent to this rank, and has no credit for yet."},
  {measure::peer_credits_free, measure_scope::actor, "credits_free", gauge, "peer",
   "Further chunks that its calls in flight may send to this rank."},
  {measure::link_sent_bytes, measure_scope::link, "sent_bytes", counter, "via",
   "Bytes of tensors, keys and rows sent, by socket or shared_memory."},
  {measure::link_received_bytes, measure_scope::link, "received_bytes", counter, "via",
   "Bytes of tensors, keys and rows received, by socket or shared_memory."},
  {measure::socket_sent_bytes, measure_scope::link, "socket_sent_bytes", counter, "",
   "All bytes given to the socket, before any encryption."},
  {measure::socket_received_bytes, measure_scope::link, "socket_received_bytes", counter, "",
   "All bytes read from the socket, after any decryption."},
  {measure::queued_frames, measure_scope::link, "queued_frames", gauge, "",
   "Messages that wait for room in the socket."},
  {measure::credits_used, measure_scope::link, "credits_used", gauge, "",
   "Chunks of collectives that went over it, and have no credit yet."},
  {measure::credits_free, measure_scope::link, "credits_free", gauge, "",
   "Further chunks that the collectives in flight may send over it."},
  {measure::resident_bytes, measure_scope::node, "resident_bytes", gauge, "",
   "Resident memory of its process."},
  {measure::cpu_seconds, measure_scope::node, "cpu_seconds", counter, "",
   "CPU time of its process."},
  {measure::paused_seconds, measure_scope::node, "paused_seconds", counter, "",
   "Time by which its timers were far overdue, as when it is stopped, throttled or swapping."},
  {measure::core_wait_seconds, measure_scope::node, "core_wait_seconds", counter, "",
   "Time for which a thread of its process was ready to run, and had no core."},
  {measure::clients, measure_scope::node, "clients", gauge, "",
   "Programs that are linked with it to ask its actors."},
});
// clang-format on

constexpr bool follows_the_enum() {
  for (std::size_t index = 0; index < catalogue.size(); ++index) {
    if (static_cast<std::size_t>(catalogue.at(index).what) != index)
      return false;
  }
  return true;
}
static_assert(follows_the_enum());

double sum_of(const figure_list& figures, measure what, std::string_view label,
              double figure::*part) {
  double sum = 0;
  for (const figure& each : figures) {
    if (each.what == what && (label.empty() || each.label == label))
      sum += each.*part;
  }
  return sum;
}

}  // namespace

std::span<const measure_entry> all_measures() {
  return catalogue;
}

const measure_entry& entry_of(measure what) {
  return catalogue.at(static_cast<std::size_t>(what));
}

void drop_unknown(node_report& report) {
  const auto has_no_role = [](actor_address actor) {
    return static_cast<std::size_t>(actor.kind) >= role_names.size();
  };
  std::erase_if(report.actors, [&](const actor_report& actor) {
    return has_no_role(actor.address) || std::ranges::any_of(actor.wait.whom, has_no_role);
  });
  const auto is_unknown = [](const figure& each) {
    return static_cast<std::size_t>(each.what) >= catalogue.size();
  };
  std::erase_if(report.figures, is_unknown);
  for (actor_report& actor : report.actors)
    std::erase_if(actor.figures, is_unknown);
  for (link_report& link : report.links)
    std::erase_if(link.figures, is_unknown);
}

double value_of(const figure_list& figures, measure what, std::string_view label) {
  return sum_of(figures, what, label, &figure::value);
}

double rate_of(const figure_list& figures, measure what, std::string_view label) {
  return sum_of(figures, what, label, &figure::rate);
}

}  // namespace troupe::internal
