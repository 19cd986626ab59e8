#include "library/ranks/call_record.hpp"

#include <xxhash.h>

#include <array>
#include <cstring>
#include <numeric>

#include "config/error.hpp"
#include "learning/kernels/reduction.hpp"
#include "library/ranks/session.hpp"

namespace troupe::internal {
namespace {

using call_name = erased_call::name;

std::string_view name_of_call(const erased_call& call) {
  constexpr std::array names = {"allreduce", "reduce",     "reduce_scatter", "broadcast",
                                "allgather", "all_to_all", "send",           "receive",
                                "barrier",   "checkpoint"};
  return names.at(static_cast<std::size_t>(call.what));
}

call_phase phase_of(collective_kind kind, const erased_call& call, std::span<std::byte> buffer) {
  return {{.kind = kind,
           .element = {call.type, static_cast<std::uint32_t>(call.element_bytes)},
           .count = buffer.size() / call.element_bytes},
          buffer};
}

call_phase sizes_phase(collective_kind kind, std::vector<std::uint64_t>& sizes) {
  return {{.kind = kind, .element = element_format::of<std::uint64_t>(), .count = sizes.size()},
          std::as_writable_bytes(std::span{sizes})};
}

void refuse_overlap(const erased_call& call) {
  const std::less<> before;
  if (!call.input.empty() && !call.buffer.empty() &&
      before(call.input.data(), call.buffer.data() + call.buffer.size()) &&
      before(call.buffer.data(), call.input.data() + call.input.size()))
    throw bad_input("{}: what it sends overlaps what it receives; give it two buffers",
                    name_of_call(call));
}

call_phase reducing(collective_kind kind, const erased_call& call) {
  if (!call.reducer && !can_combine(call.type, call.operation))
    throw bad_input("{}: bit_and, bit_or and bit_xor are for integers only", name_of_call(call));
  call_phase phase = phase_of(kind, call, call.buffer);
  phase.signature.algorithm = call.algorithm;
  phase.signature.operation = call.operation;
  phase.signature.own_reducer = static_cast<bool>(call.reducer);
  return phase;
}

call_phase from_root(call_phase phase, std::uint32_t root, const group_ranks& ranks) {
  phase.signature.root = root;
  phase.only_read = root == ranks.position;
  return phase;
}

/// Puts the rank's own segment in its place.
call_phase gathering(const erased_call& call, std::span<std::byte> all,
                     std::vector<std::uint64_t> counts, std::uint32_t position) {
  const std::uint64_t first = std::reduce(counts.begin(), counts.begin() + position);
  if (!call.input.empty())
    std::memmove(all.data() + first * call.element_bytes, call.input.data(), call.input.size());
  call_phase phase = phase_of(collective_kind::allgather, call, all);
  if (std::ranges::adjacent_find(counts, std::not_equal_to{}) != counts.end())
    phase.signature.segments = std::move(counts);
  return phase;
}

std::vector<std::uint64_t> checked_counts(const erased_call& call, const group_ranks& ranks) {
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

void plan_broadcast(call_record& record, const erased_call& call, const group_ranks& ranks) {
  const std::uint32_t root = ranks.checked(call.rank, "broadcast", "root");
  record.phase = from_root(phase_of(collective_kind::broadcast, call, call.buffer), root, ranks);
  if (!call.resize)
    return;
  record.sizes = {record.phase.signature.count};
  record.second_phase = [&record, data = record.phase, resize = call.resize]() mutable {
    data.signature.count = record.sizes.front();
    if (!data.only_read)
      data.buffer = resize(data.signature.count);
    return data;
  };
  record.phase =
      from_root(sizes_phase(collective_kind::broadcast_of_size, record.sizes), root, ranks);
}

void plan_allgather(call_record& record, const erased_call& call, const group_ranks& ranks) {
  if (!call.resize) {
    record.phase = gathering(call, call.buffer, checked_counts(call, ranks), ranks.position);
    return;
  }
  refuse_overlap(call);
  record.sizes.assign(ranks.size, call.input.size() / call.element_bytes);
  record.phase = sizes_phase(collective_kind::allgather_of_sizes, record.sizes);
  record.second_phase = [&sizes = record.sizes, call, position = ranks.position] {
    return gathering(call, call.resize(std::reduce(sizes.begin(), sizes.end())), sizes, position);
  };
}

void plan_all_to_all(call_record& record, const erased_call& call, const group_ranks& ranks) {
  record.phase = phase_of(collective_kind::all_to_all, call, call.buffer);
  record.phase.input = call.input;
  if (call.input.size() != call.buffer.size() || record.phase.signature.count % ranks.size != 0)
    throw bad_input(
        "all_to_all: it sends {} elements and receives {}; both must be the same multiple of the "
        "{} ranks",
        call.input.size() / call.element_bytes, record.phase.signature.count, ranks.size);
  refuse_overlap(call);
}

/// The receiver is the root of the agreement, so it is done as soon as the data is in.
void plan_transfer(call_record& record, const erased_call& call, const group_ranks& ranks) {
  record.is_send = call.what == call_name::send;
  const std::uint32_t other = ranks.checked(call.rank, name_of_call(call), "rank");
  record.group = {ranks.rank_at(ranks.position), ranks.rank_at(other)};
  if (record.is_send)
    std::swap(record.group[0], record.group[1]);
  record.channel = ranks.channel_for(std::array<std::uint64_t, 3>{
      record.group[0], record.group[1], static_cast<std::uint32_t>(call.tag)});
  const std::span sent{const_cast<std::byte*>(call.input.data()), call.input.size()};
  record.phase = phase_of(collective_kind::transfer, call, record.is_send ? sent : call.buffer);
  record.phase.signature.root = 1;
  record.phase.only_read = record.is_send;
  if (other != ranks.position)
    return;
  record.group.pop_back();
  record.phase.signature.root = 0;
  record.other_end = record.channel + (record.is_send ? 0 : 1);
  record.channel += record.is_send ? 1 : 0;
}

}  // namespace

void call_record::throw_if_failed() const {
  if (!failure)
    return;
  if (const auto alive = owner.lock())
    alive->mark_reported();
  std::rethrow_exception(failure);
}

std::uint32_t group_ranks::checked(int rank, std::string_view call,
                                   std::string_view argument) const {
  if (rank < 0 || static_cast<std::uint32_t>(rank) >= size)
    throw bad_input("{}: {} {} is not among the communicator's ranks, 0 to {}", call, argument,
                    rank, size - 1);
  return static_cast<std::uint32_t>(rank);
}

std::uint64_t group_ranks::channel_for(std::span<const std::uint64_t> words) const {
  return XXH3_64bits_withSeed(words.data(), words.size_bytes(), channel);
}

std::shared_ptr<call_record> make_call_record(erased_call call, const group_ranks& ranks) {
  auto record = std::make_shared<call_record>();
  record->channel = ranks.channel;
  record->group = ranks.ranks;
  switch (call.what) {
    case call_name::allreduce:
      record->phase = reducing(collective_kind::allreduce, call);
      break;
    case call_name::reduce:
      record->phase = reducing(collective_kind::reduce, call);
      record->phase.signature.root = ranks.checked(call.rank, "reduce", "root");
      break;
    case call_name::reduce_scatter:
      record->phase = reducing(collective_kind::reduce_scatter, call);
      break;
    case call_name::broadcast:
      plan_broadcast(*record, call, ranks);
      break;
    case call_name::allgather:
      plan_allgather(*record, call, ranks);
      break;
    case call_name::all_to_all:
      plan_all_to_all(*record, call, ranks);
      break;
    case call_name::send:
    case call_name::receive:
      plan_transfer(*record, call, ranks);
      break;
    case call_name::barrier:
      record->phase = phase_of(collective_kind::barrier, call, {});
      break;
    case call_name::checkpoint:
      record->phase = phase_of(collective_kind::checkpoint_barrier, call, {});
      break;
  }
  record->reducer = std::move(call.reducer);
  return record;
}

}  // namespace troupe::internal
