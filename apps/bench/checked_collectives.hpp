#pragma once

// The collectives that `troupe bench` times, and what each must give. Before a call, every rank has
// filled its buffer, or its input if there is one, by `checked_sums`. Rank 0 is the root.

#include <array>
#include <troupe/communicator.hpp>

#include "apps/bench/checked_sums.hpp"
#include "config/error.hpp"

namespace troupe::internal {

struct checked_call {
  communicator& world;
  std::span<float> values;
  std::span<float> input;
  collective_algorithm algorithm = collective_algorithm::by_size;

  segment segment_of(int rank) const { return world.segment_of(rank, values.size()); }

  /// Throws unless each element of `part` is what `expected` gives for its index.
  template <class Expected>
  void require(segment part, Expected expected) const {
    for (std::size_t index = part.first; index < part.first + part.count; ++index) {
      if (values[index] != expected(index))
        throw failure("a wrong result on rank {}: element {} of {} is {}, and not {}", world.rank(),
                      index, values.size(), values[index], expected(index));
    }
  }

  void require_sums(segment part, const checked_sums& sums, std::size_t round) const {
    require(part, [&](std::size_t index) { return sums.expected(index, round); });
  }

  /// `part` must hold what `rank` filled in from its element `first` on.
  void require_copy(segment part, int rank, std::size_t first, std::size_t round) const {
    require(part, [&](std::size_t index) {
      return checked_sums::term(index - part.first + first, round) + static_cast<float>(rank);
    });
  }
};

struct checked_collective {
  const char* name;
  const char* summary;
  void (*run)(const checked_call&);
  void (*check)(const checked_call&, const checked_sums&, std::size_t round);
  bool has_algorithms = false;
  bool has_input = false;
};

inline constexpr std::array checked_collectives{
    checked_collective{
        .name = "allreduce",
        .summary = "Time checked float32 sums over N processes",
        .run =
            [](const checked_call& call) {
              call.world.allreduce(call.values, reduce_op::sum, call.algorithm);
            },
        .check =
            [](const checked_call& call, const checked_sums& sums, std::size_t round) {
              call.require_sums({0, call.values.size()}, sums, round);
            },
        .has_algorithms = true},
    checked_collective{
        .name = "reduce",
        .summary = "Time sums that only rank 0 gets",
        .run = [](const checked_call& call) { call.world.reduce(call.values, reduce_op::sum, 0); },
        .check =
            [](const checked_call& call, const checked_sums& sums, std::size_t round) {
              call.require_sums({0, call.world.rank() == 0 ? call.values.size() : 0}, sums, round);
            }},
    checked_collective{
        .name = "reduce-scatter",
        .summary = "Time sums of which each rank gets a segment",
        .run =
            [](const checked_call& call) {
              call.world.reduce_scatter(call.values, reduce_op::sum);
            },
        .check =
            [](const checked_call& call, const checked_sums& sums, std::size_t round) {
              call.require_sums(call.segment_of(call.world.rank()), sums, round);
            }},
    checked_collective{
        .name = "broadcast",
        .summary = "Time copies from rank 0 to all",
        .run = [](const checked_call& call) { call.world.broadcast(call.values, 0); },
        .check =
            [](const checked_call& call, const checked_sums& /*sums*/, std::size_t round) {
              call.require_copy({0, call.values.size()}, 0, 0, round);
            }},
    checked_collective{
        .name = "allgather",
        .summary = "Time copies of each rank's segment to all",
        .run =
            [](const checked_call& call) {
              const segment own = call.segment_of(call.world.rank());
              call.world.allgather(std::span<const float>(call.input).subspan(own.first, own.count),
                                   call.values);
            },
        .check =
            [](const checked_call& call, const checked_sums& /*sums*/, std::size_t round) {
              for (int rank = 0; rank < call.world.size(); ++rank)
                call.require_copy(call.segment_of(rank), rank, call.segment_of(rank).first, round);
            },
        .has_input = true},
    checked_collective{
        .name = "all-to-all",
        .summary = "Time copies of a block from each rank to each",
        .run =
            [](const checked_call& call) {
              call.world.all_to_all(std::span<const float>(call.input), call.values);
            },
        .check =
            [](const checked_call& call, const checked_sums& /*sums*/, std::size_t round) {
              const std::size_t first = call.segment_of(call.world.rank()).first;
              for (int rank = 0; rank < call.world.size(); ++rank)
                call.require_copy(call.segment_of(rank), rank, first, round);
            },
        .has_input = true},
};

}  // namespace troupe::internal
