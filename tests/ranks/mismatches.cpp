#include "tests/ranks/mismatches.hpp"

#include <array>

#include "tests/ranks/trials.hpp"

namespace ranks {
namespace {

using troupe::collective_algorithm;
using troupe::communicator;
using troupe::reduce_op;

template <std::size_t Odd, std::size_t Usual>
void differ_in_count(communicator& world, int odd_rank) {
  std::vector<float> values(world.rank() == odd_rank ? Odd : Usual);
  world.allreduce(std::span{values});
}

void differ_in_type(communicator& world, int odd_rank) {
  std::vector<std::int32_t> integers(8);
  std::vector<float> floats(8);
  world.rank() == odd_rank ? world.allreduce(std::span{integers})
                           : world.allreduce(std::span{floats});
}

void differ_in_operator(communicator& world, int odd_rank) {
  std::vector<float> values(100'000);
  world.allreduce(std::span{values}, world.rank() == odd_rank ? reduce_op::max : reduce_op::sum);
}

void differ_in_algorithm(communicator& world, int odd_rank) {
  std::vector<float> values(8);
  world.allreduce(
      std::span{values}, reduce_op::sum,
      world.rank() == odd_rank ? collective_algorithm::ring : collective_algorithm::tree);
}

/// A root has nothing to receive, and must learn of it all the same.
void differ_in_broadcast_root(communicator& world, int odd_rank) {
  std::vector<float> values(8);
  world.broadcast(std::span{values}, world.rank() == odd_rank ? 1 : 0);
}

void differ_in_reduce_root(communicator& world, int odd_rank) {
  std::vector<float> values(8);
  world.reduce(std::span{values}, reduce_op::sum, world.rank() == odd_rank ? 0 : 1);
}

void differ_in_kind(communicator& world, int odd_rank) {
  std::vector<float> values(8);
  world.rank() == odd_rank ? world.barrier() : world.broadcast(std::span{values}, 0);
}

void differ_in_ring_kind(communicator& world, int odd_rank) {
  std::vector<float> values(100'000);
  if (world.rank() == odd_rank)
    world.reduce_scatter(std::span{values});
  else
    world.allreduce(std::span{values});
}

/// The totals agree.
void differ_in_segments(communicator& world, int odd_rank) {
  std::vector<std::size_t> counts(world.size());
  counts[0] = world.rank() == odd_rank ? 71 : 53;
  counts[1] = 200 - counts[0];
  const std::vector<float> own(counts[world.rank()]);
  std::vector<float> all(200);
  world.allgather(own, std::span{all}, counts);
}

/// For a count of ranks that divides 12.
void differ_in_blocks(communicator& world, int odd_rank) {
  const std::vector<float> sent(world.rank() == odd_rank ? 84 : 60);
  auto received = sent;
  world.all_to_all(sent, std::span{received});
}

/// Ranks that are no party to it, and the sender of a copy, learn of it in their next call.
template <class Received, std::size_t Wanted, std::size_t Sent>
void differ_from_send(communicator& world, int odd_rank) {
  const int sender = (odd_rank + 1) % world.size();
  const std::vector<float> sent(Sent);
  std::vector<Received> received(Wanted);
  if (world.rank() == odd_rank)
    return world.receive(std::span{received}, sender);
  if (world.rank() == sender)
    world.send(std::span{sent}, odd_rank);
  world.barrier();
}

constexpr auto all_mismatches = std::to_array<mismatch>({
    {"count", "71", "53", differ_in_count<71, 53>},
    {"count_of_none", " 0 ", "53", differ_in_count<0, 53>},
    {"count_across_algorithms", "700001", "53", differ_in_count<700'001, 53>},
    {"count_on_the_ring", "700001", "700002", differ_in_count<700'001, 700'002>},
    {"type", "int32", "float", differ_in_type},
    {"operator", "max", "sum", differ_in_operator},
    {"algorithm", "ring", "tree", differ_in_algorithm},
    {"broadcast_root", "root 1", "root 0", differ_in_broadcast_root},
    {"reduce_root", "root 0", "root 1", differ_in_reduce_root},
    {"kind", "barrier", "broadcast", differ_in_kind},
    {"kind_on_the_ring", "reduce-scatter", "allreduce", differ_in_ring_kind},
    {"segments", "71", "53", differ_in_segments},
    {"blocks", "84", "60", differ_in_blocks},
    {"small_send", "71", "53", differ_from_send<float, 71, 53>},
    {"large_send", "53", "700001", differ_from_send<float, 53, 700'001>},
    {"type_sent", "int32", "float", differ_from_send<std::int32_t, 8, 8>},
});

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const troupe::rank_lost& lost) {
    require(false, std::string("a mismatch counts as a lost rank: ") + lost.what());
  } catch (const troupe::error& failure) {
    return failure.what();
  }
  return "no error";
}

}  // namespace

void mismatch::check(communicator& world, int odd_rank) const {
  const std::string said = error_of([&] { call(world, odd_rank); });
  const auto says = [&](std::string_view part) { return said.find(part) != std::string::npos; };
  const auto names = [&](int rank) { return says("rank " + std::to_string(rank)); };
  bool names_another = false;
  for (int rank = 0; rank < world.size(); ++rank)
    names_another |= rank != odd_rank && names(rank);
  const std::string place = std::string(name) + " with the odd rank " + std::to_string(odd_rank) +
                            ", on rank " + std::to_string(world.rank());
  require(says(odd_value) && says(usual_value) && names(odd_rank) && names_another,
          place + ", gave: " + said);
  require(error_of([&] { world.barrier(); }) != "no error", place + ", let a later call pass");
}

std::span<const mismatch> mismatches() {
  return all_mismatches;
}

}  // namespace ranks
