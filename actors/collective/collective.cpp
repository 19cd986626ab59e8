#include "actors/collective/collective.hpp"

namespace troupe::internal {

collective::collective(std::uint64_t generation, neighbours seat, std::optional<duration> patience,
                       collective_tuning tuning)
    : logic_of(generation, patience), seat_(std::move(seat)), tuning_(tuning) {}

void collective::on(actor_address from, message::collective_call call) {
  const call_id id = call.id;
  call_state& state = calls_[id];
  if (state.work)
    throw failure("step {}: rank {} entered collective call {} twice", id.step, seat_.rank,
                  id.operation);
  const call_signature& signature = call.signature;
  const bool on_tree = signature.kind == collective_kind::allreduce &&
                       (signature.algorithm == collective_algorithm::by_size
                            ? call.buffer.size() <= tuning_.largest_tree_bytes
                            : signature.algorithm == collective_algorithm::tree);
  pipeline_outlet outlet{
      [this](std::uint32_t to, message::chunk body) { post(collective_at{to}, std::move(body)); },
      [this](std::uint32_t to, message::credit body) { post(collective_at{to}, body); }};
  state.caller = from;
  state.work =
      (on_tree ? make_tree : make_ring)(seat_, std::move(call), tuning_, std::move(outlet));
  for (auto& [rank, received] : std::exchange(state.early, {}))
    state.work->take(seat_.rank, rank, std::move(received));
  advance(id, state);
}

void collective::on(actor_address from, message::chunk received) {
  const call_id id = received.id;
  call_state& state = calls_[id];
  if (!state.work) {
    state.early.emplace_back(from.index, std::move(received));
    return;
  }
  state.work->take(seat_.rank, from.index, std::move(received));
  advance(id, state);
}

void collective::on(actor_address from, message::credit received) {
  call_state& state = calls_.at(received.id);
  state.work->take(from.index, received);
  advance(received.id, state);
}

void collective::advance(call_id id, call_state& call) {
  call.work->advance();
  if (!call.work->done())
    return;
  if (call.caller.kind == role::stub)
    post(stub_at{call.caller.index}, call.work->result());
  else
    post(worker_at{call.caller.index}, call.work->result());
  calls_.erase(id);
}

std::optional<awaited> collective::waiting_for() const {
  for (const auto& [id, call] : calls_) {
    if (!call.work)
      continue;
    awaited wait{fmt::format("step {}", id.step), "chunk or credit"};
    for (const std::uint32_t rank : call.work->awaited_ranks())
      wait.whom.push_back(collective_at{rank});
    return wait;
  }
  return std::nullopt;
}

}  // namespace troupe::internal
