#include "library/ranks/call_record.hpp"

#include <xxhash.h>

#include <array>
#include <cstring>
#include <numeric>

#include "config/error.hpp"
#include "learning/kernels/reduction.hpp"

namespace troupe::internal {
namespace {

using call_name = erased_call::name;

std::string_view title_of(const erased_call& call) {
  constexpr std::array names = {"allreduce", "reduce",     "reduce_scatter", "broadcast",
                                "allgather", "all_to_all", "send",           "receive",
                                "barrier",   "checkpoint"};
  return names.at(static_cast<std::size_t>(call.what));
}

call_stage stage_of(collective_kind kind, const erased_call& call, std::span<std::byte> buffer) {
  return {{.kind = kind,
           .element = {call.type, static_cast<std::uint32_t>(call.element_bytes)},
           .count = buffer.size() / call.element_bytes},
          buffer};
}

call_stage sizes_stage(collective_kind kind, std::vector<std::uint64_t>& sizes) {
  return {{.kind = kind, .element = element_format::of<std::uint64_t>(), .count = sizes.size()},
          std::as_writable_bytes(std::span{sizes})};
}

void refuse_overlap(const erased_call& call) {
  const std::less<> before;
  if (!call.input.empty() && !call.buffer.empty() &&
      before(call.input.data(), call.buffer.data() + call.buffer.size()) &&
      before(call.buffer.data(), call.input.data() + call.input.size()))
    throw bad_input("{}: what it sends overlaps what it receives; give it two buffers",
                    title_of(call));
}

call_stage reducing(collective_kind kind, const erased_call& call) {
  if (!call.reducer && !can_combine(call.type, call.operation))
    throw bad_input("{}: bit_and, bit_or and bit_xor are for integers only", title_of(call));
  call_stage stage = stage_of(kind, call, call.buffer);
  stage.signature.algorithm = call.algorithm;
  stage.signature.operation = call.operation;
  stage.signature.own_reducer = static_cast<bool>(call.reducer);
  return stage;
}

call_stage from_root(call_stage stage, std::uint32_t root, const circle& ranks) {
  stage.signature.root = root;
  stage.only_read = root == ranks.position;
  return stage;
}

/// Puts the rank's own segment in its place.
call_stage gathering(const erased_call& call, std::span<std::byte> all,
                     std::vector<std::uint64_t> counts, std::uint32_t position) {
  const std::uint64_t first = std::reduce(counts.begin(), counts.begin() + position);
  if (!call.input.empty())
    std::memmove(all.data() + first * call.element_bytes, call.input.data(), call.input.size());
  call_stage stage = stage_of(collective_kind::allgather, call, all);
  if (std::ranges::adjacent_find(counts, std::not_equal_to{}) != counts.end())
    stage.signature.segments = std::move(counts);
  return stage;
}

std::vector<std::uint64_t> checked_counts(const erased_call& call, const circle& ranks) {
  const std::size_t own = call.input.size() / call.element_bytes;
  const std::size_t all = call.buffer.size() / call.element_bytes;
  std::vector<std::uint64_t> counts(call.counts.begin(), call.counts.end());
  if (counts.empty())
    counts.assign(ranks.size, own);
  if (counts.size() != ranks.size)
    throw bad_input("allgather: there are {} counts for {} ranks", counts.size(), ranks.size);
  if (counts[ranks.position] != own)
    throw bad_input("allgather: rank {} gives {} elements, but its count is {}", ranks.position,
                    own, counts[ranks.position]);
  const std::uint64_t total = std::reduce(counts.begin(), counts.end());
  if (total != all || std::ranges::max(counts) > all)
    throw bad_input("allgather: the segments have {} elements in all, but the result has {}", total,
                    all);
  return counts;
}

void plan_broadcast(call_record& ticket, const erased_call& call, const circle& ranks) {
  const std::uint32_t root = ranks.checked(call.rank, "broadcast", "root");
  ticket.stage = from_root(stage_of(collective_kind::broadcast, call, call.buffer), root, ranks);
  if (!call.resize)
    return;
  ticket.sizes = {ticket.stage.signature.count};
  ticket.second_stage = [&ticket, data = ticket.stage, resize = call.resize]() mutable {
    data.signature.count = ticket.sizes.front();
    if (!data.only_read)
      data.buffer = resize(data.signature.count);
    return data;
  };
  ticket.stage =
      from_root(sizes_stage(collective_kind::broadcast_of_size, ticket.sizes), root, ranks);
}

void plan_allgather(call_record& ticket, const erased_call& call, const circle& ranks) {
  if (!call.resize) {
    ticket.stage = gathering(call, call.buffer, checked_counts(call, ranks), ranks.position);
    return;
  }
  refuse_overlap(call);
  ticket.sizes.assign(ranks.size, call.input.size() / call.element_bytes);
  ticket.stage = sizes_stage(collective_kind::allgather_of_sizes, ticket.sizes);
  ticket.second_stage = [&sizes = ticket.sizes, call, position = ranks.position] {
    return gathering(call, call.resize(std::reduce(sizes.begin(), sizes.end())), sizes, position);
  };
}

void plan_all_to_all(call_record& ticket, const erased_call& call, const circle& ranks) {
  ticket.stage = stage_of(collective_kind::all_to_all, call, call.buffer);
  ticket.stage.input = call.input;
  if (call.input.size() != call.buffer.size() || ticket.stage.signature.count % ranks.size != 0)
    throw bad_input(
        "all_to_all: it sends {} elements and receives {}; both must be the same multiple of the "
        "{} "
        "ranks",
        call.input.size() / call.element_bytes, ticket.stage.signature.count, ranks.size);
  refuse_overlap(call);
}

/// The receiver is the root of the agreement, so it is done as soon as the data is in.
void plan_transfer(call_record& ticket, const erased_call& call, const circle& ranks) {
  ticket.is_send = call.what == call_name::send;
  const std::uint32_t other = ranks.checked(call.rank, title_of(call), "rank");
  ticket.group = {ranks.rank_at(ranks.position), ranks.rank_at(other)};
  if (ticket.is_send)
    std::swap(ticket.group[0], ticket.group[1]);
  ticket.channel = ranks.channel_for(std::array<std::uint64_t, 3>{
      ticket.group[0], ticket.group[1], static_cast<std::uint32_t>(call.tag)});
  const std::span sent{const_cast<std::byte*>(call.input.data()), call.input.size()};
  ticket.stage = stage_of(collective_kind::transfer, call, ticket.is_send ? sent : call.buffer);
  ticket.stage.signature.root = 1;
  ticket.stage.only_read = ticket.is_send;
  if (other != ranks.position)
    return;
  ticket.group.pop_back();
  ticket.stage.signature.root = 0;
  ticket.other_end = ticket.channel + (ticket.is_send ? 0 : 1);
  ticket.channel += ticket.is_send ? 1 : 0;
}

}  // namespace

std::uint32_t circle::checked(int rank, std::string_view call, std::string_view argument) const {
  if (rank < 0 || static_cast<std::uint32_t>(rank) >= size)
    throw bad_input("{}: {} {} is not among the communicator's ranks, 0 to {}", call, argument,
                    rank, size - 1);
  return static_cast<std::uint32_t>(rank);
}

std::uint64_t circle::channel_for(std::span<const std::uint64_t> words) const {
  return XXH3_64bits_withSeed(words.data(), words.size_bytes(), channel);
}

std::shared_ptr<call_record> make_ticket(erased_call call, const circle& ranks) {
  auto ticket = std::make_shared<call_record>();
  ticket->channel = ranks.channel;
  ticket->group = ranks.ranks;
  switch (call.what) {
    case call_name::allreduce:
      ticket->stage = reducing(collective_kind::allreduce, call);
      break;
    case call_name::reduce:
      ticket->stage = reducing(collective_kind::reduce, call);
      ticket->stage.signature.root = ranks.checked(call.rank, "reduce", "root");
      break;
    case call_name::reduce_scatter:
      ticket->stage = reducing(collective_kind::reduce_scatter, call);
      break;
    case call_name::broadcast:
      plan_broadcast(*ticket, call, ranks);
      break;
    case call_name::allgather:
      plan_allgather(*ticket, call, ranks);
      break;
    case call_name::all_to_all:
      plan_all_to_all(*ticket, call, ranks);
      break;
    case call_name::send:
    case call_name::receive:
      plan_transfer(*ticket, call, ranks);
      break;
    case call_name::barrier:
      ticket->stage = stage_of(collective_kind::barrier, call, {});
      break;
    case call_name::checkpoint:
      ticket->stage = stage_of(collective_kind::checkpoint_barrier, call, {});
      break;
  }
  ticket->reducer = std::move(call.reducer);
  return ticket;
}

}  // namespace troupe::internal
