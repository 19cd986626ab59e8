#include "actors/collective/collective.hpp"

namespace troupe::internal {
namespace {

std::unique_ptr<pipeline> make_pipeline(message::collective_call&& call, pipeline_setup&& setup) {
  constexpr halves combining{.combines = true};
  constexpr halves spreading{.spreads = true};
  constexpr halves both{true, true};
  const bool large = setup.tuning.takes_ring(call.signature, setup.own.ranks);
  switch (call.signature.kind) {
    case collective_kind::allreduce:
      if (!call.input.empty())
        return make_pair_allreduce(std::move(call), std::move(setup));
      return large ? make_ring(std::move(call), std::move(setup), both)
                   : make_tree(std::move(call), std::move(setup), both, false);
    case collective_kind::reduce_scatter:
      return make_ring(std::move(call), std::move(setup), combining);
    case collective_kind::allgather:
    case collective_kind::allgather_of_sizes:
      return make_ring(std::move(call), std::move(setup), spreading);
    case collective_kind::reduce:
      return make_tree(std::move(call), std::move(setup), combining, large);
    case collective_kind::broadcast:
    case collective_kind::broadcast_of_size:
    case collective_kind::transfer:
      return make_tree(std::move(call), std::move(setup), spreading, large);
    case collective_kind::all_to_all:
      return make_all_to_all(std::move(call), std::move(setup));
    case collective_kind::barrier:
    case collective_kind::checkpoint_barrier:
      break;
  }
  return std::make_unique<pipeline>(std::move(call), std::move(setup));
}

}  // namespace

std::uint32_t collective::call_state::position_of(std::uint32_t rank) const {
  return group.empty() ? rank
                       : static_cast<std::uint32_t>(std::ranges::find(group, rank) - group.begin());
}

std::uint32_t collective::call_state::rank_at(std::uint32_t position) const {
  return group.empty() ? position : group.at(position);
}

collective::collective(std::uint64_t generation, neighbours own,
                       std::optional<duration> wait_timeout, collective_tuning tuning,
                       calling_program program)
    : logic_of(generation, wait_timeout),
      own_(std::move(own)),
      tuning_(tuning),
      program_(std::move(program)) {}

collective::~collective() {
  if (program_.destinations)
    program_.destinations->forget_all();
}

std::string collective::describe_call(call_id id) const {
  return fmt::format("{} {}", tuning_.awaits_agreement ? "call" : "step", id.step);
}

pipeline_setup collective::setup_for(const message::collective_call& call, call_state& state) {
  const auto send = [this, &state](std::uint32_t to, auto&& body) {
    if (state.is_offloaded)
      state.outbox.emplace_back(state.rank_at(to), std::forward<decltype(body)>(body));
    else
      post(collective_at{state.rank_at(to)}, std::forward<decltype(body)>(body));
  };
  pipeline_setup setup{state.group.empty()
                           ? own_
                           : neighbours_of(state.position_of(own_.rank),
                                           static_cast<std::uint32_t>(state.group.size())),
                       tuning_, tuning_.window_bytes(call.signature.kind, own_.ranks), send, send};
  if (call.signature.own_reducer)
    setup.reducer = std::bind_front(program_.combine, call.id);
  return setup;
}

void collective::on(actor_address from, message::collective_call call) {
  const call_id id = call.id;
  call_state& state = calls_[id];
  if (state.work)
    throw failure("{}: rank {} entered collective call {} twice", describe_call(id), own_.rank,
                  id.operation);
  state.caller = from;
  state.group = std::move(call.group);
  pipeline_setup setup = setup_for(call, state);
  // The data of a tree allreduce takes the very way that an agreement would.
  const bool agrees_by_itself = call.signature.kind == collective_kind::allreduce &&
                                call.signature.count > 0 &&
                                !tuning_.takes_ring(call.signature, setup.own.ranks);
  state.work = make_pipeline(std::move(call), std::move(setup));
  if (tuning_.awaits_agreement && !agrees_by_itself)
    state.work->await_agreement();
  announce_destination(state);
  advance(id, state);
}

void collective::announce_destination(call_state& state) {
  const message::collective_call& call = state.work->call();
  const auto& copied = state.work->copied();
  state.has_destination =
      program_.destinations && copied && call.buffer.size() >= chunk_destinations::smallest_chunk;
  if (state.has_destination)
    program_.destinations->expect(
        call.id, {call.signature, call.buffer, state.rank_at(copied->from), copied->first_hop});
}

void collective::on(actor_address from, message::chunk received) {
  const call_id id = received.id;
  call_state& state = calls_[id];
  if (!state.takes_traffic()) {
    state.inbox.emplace_back(from.index, std::move(received));
    return;
  }
  const bool has_data = !received.data.empty();
  take(state, from.index, std::move(received));
  advance(id, state, has_data);
}

void collective::take(call_state& call, std::uint32_t from, message::chunk&& received) const {
  const call_signature& entered = call.work->call().signature;
  if (received.signature != entered)
    throw failure("{}: rank {} called {}, but rank {} called {}", describe_call(received.id),
                  own_.rank, describe(entered), from, describe(received.signature));
  call.work->take(call.position_of(from), std::move(received));
}

void collective::on(actor_address from, message::credit received) {
  call_state& state = calls_.at(received.id);
  state.inbox.emplace_back(from.index, received);
  advance(received.id, state);
}

void collective::take(call_state& call, std::uint32_t from, message::credit received) {
  call.work->take(call.position_of(from), received);
}

void collective::advance(call_id id, call_state& call, bool has_new_data) {
  if (!call.takes_traffic())
    return;
  for (traffic& next : call.inbox) {
    const auto* const data = std::get_if<message::chunk>(&next.second);
    has_new_data = has_new_data || (data != nullptr && !data->data.empty());
    std::visit([&](auto& body) { this->take(call, next.first, std::move(body)); }, next.second);
  }
  call.inbox.clear();
  if (has_new_data && call.work->call().signature.own_reducer) {
    advance_offloaded(id, call);
    return;
  }
  call.work->advance();
  finish_if_done(id, call);
}

void collective::advance_offloaded(call_id id, call_state& call) {
  call.is_offloaded = true;
  context().offload(
      *program_.reducer_thread, [&call] { call.work->advance(); },
      [this, id, &call] {
        call.is_offloaded = false;
        for (traffic& next : std::exchange(call.outbox, {}))
          std::visit([&](auto& body) { this->post(collective_at{next.first}, std::move(body)); },
                     next.second);
        advance(id, call);
      });
}

void collective::finish_if_done(call_id id, call_state& call) {
  if (!call.work->done())
    return;
  // A link must not be writing to the buffer when its caller has it back.
  if (call.has_destination &&
      program_.destinations->forget(id) != call.work->chunks_found_in_place())
    throw failure("a neighbour sent a chunk that is no part of {}",
                  describe(call.work->call().signature));
  const actor_address caller = call.caller;
  message::collective_result result = call.work->result();
  calls_.erase(id);
  if (program_.finish)
    program_.finish(result);
  else if (caller.kind == role::stub)
    post(stub_at{caller.index}, std::move(result));
  else
    post(worker_at{caller.index}, std::move(result));
}

void collective::show(actor_report& report) {
  std::map<std::uint32_t, pipeline::credit_count> by_rank;
  if (own_.ranks > 1)
    by_rank[own_.next] = {};
  for (const auto& [id, call] : calls_) {
    if (!call.takes_traffic())
      continue;
    for (const auto& [position, count] : call.work->credits()) {
      by_rank[call.rank_at(position)].used += count.used;
      by_rank[call.rank_at(position)].free += count.free;
    }
  }
  for (const auto& [rank, count] : by_rank) {
    add_figure(report.figures, measure::peer_credits_used, count.used, std::to_string(rank));
    add_figure(report.figures, measure::peer_credits_free, count.free, std::to_string(rank));
  }
}

std::optional<awaited> collective::waiting_for() const {
  for (const auto& [id, call] : calls_) {
    if (!call.takes_traffic())
      continue;
    awaited wait{describe_call(id), "chunk or credit"};
    for (const std::uint32_t position : call.work->awaited_ranks())
      wait.whom.push_back(collective_at{call.rank_at(position)});
    return wait;
  }
  return std::nullopt;
}

}  // namespace troupe::internal
