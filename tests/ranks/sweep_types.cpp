#include <algorithm>
#include <array>
#include <cmath>

#include "tests/ranks/sweep.hpp"
#include "tests/ranks/trials.hpp"

namespace ranks {
namespace {

using troupe::collective_algorithm;
using troupe::reduce_op;

constexpr std::size_t element_count = 37;

/// Floats are small powers of two, so that no order of combining rounds.
template <class Element>
Element element_of(std::uint64_t seed, int rank, std::size_t index) {
  const std::uint64_t bits = pattern(seed, rank, index);
  if constexpr (std::is_integral_v<Element>)
    return static_cast<Element>(bits);
  else
    return static_cast<Element>(std::array{-2.0F, -1.0F, 0.5F, 1.0F, 4.0F}[bits % 5]);
}

template <class Element>
Element serial(reduce_op operation, Element left, Element right) {
  if (operation == reduce_op::min || operation == reduce_op::max)
    return (left < right) == (operation == reduce_op::min) ? left : right;
  if constexpr (std::is_integral_v<Element>) {
    const auto one = static_cast<std::uint64_t>(+left);
    const auto other = static_cast<std::uint64_t>(+right);
    const std::array<std::uint64_t, 7> results{one + other, one * other, 0,          0,
                                               one & other, one | other, one ^ other};
    return static_cast<Element>(results.at(static_cast<std::size_t>(operation)));
  } else {
    return static_cast<Element>(operation == reduce_op::sum ? left + right : left * right);
  }
}

template <class Element>
void try_type(trials& run, const std::string& name) {
  troupe::communicator& world = run.world();
  for (int number = 0; number < 7; ++number) {
    const auto operation = static_cast<reduce_op>(number);
    const auto seed = run.begin(name + " with operator " + std::to_string(number));
    std::vector<Element> own(element_count);
    std::vector<Element> expected(element_count);
    for (std::size_t index = 0; index < element_count; ++index) {
      own[index] = element_of<Element>(seed, world.rank(), index);
      expected[index] = element_of<Element>(seed, 0, index);
      for (int rank = 1; rank < world.size(); ++rank)
        expected[index] =
            serial(operation, expected[index], element_of<Element>(seed, rank, index));
    }
    const auto values = run.buffer(own);
    const bool is_possible = std::is_integral_v<Element> || operation <= reduce_op::max;
    try {
      run.track(world.allreduce_async(values, operation,
                                      (seed + world.size()) % 2 == 0 ? collective_algorithm::ring
                                                                     : collective_algorithm::tree));
      require(is_possible, "a bitwise operator was accepted for " + name);
    } catch (const troupe::error& refusal) {
      if (is_possible || refusal.kind() != troupe::error_kind::bad_input)
        throw;
    }
    run.expect(values, is_possible ? expected : own);
  }
}

/// Its 12 bytes divide no chunk evenly.
struct best_and_total {
  std::uint32_t best;
  std::int32_t holder;
  std::uint32_t total;
};

void merge(best_and_total& into, const best_and_total& from) {
  if (std::pair{from.best, from.holder} > std::pair{into.best, into.holder})
    into = {from.best, from.holder, into.total};
  into.total += from.total;
}

void try_own_reducer(trials& run, int form) {
  troupe::communicator& world = run.world();
  const auto seed = run.begin("a struct, in form " + std::to_string(form));
  std::vector<best_and_total> own;
  std::vector<best_and_total> expected(element_count, {0, -1, 0});
  for (int rank = 0; rank < world.size(); ++rank) {
    for (std::size_t index = 0; index < element_count; ++index) {
      const auto value = element_of<std::uint32_t>(seed, rank, index);
      merge(expected[index], {value % 4, rank, value});
      if (rank == world.rank())
        own.push_back({value % 4, rank, value});
    }
  }
  const auto values = run.buffer(own);
  troupe::segment kept{0, element_count};
  if (form == 0) {
    run.track(world.reduce_scatter_async(values, merge));
    kept = world.segment_of(world.rank(), element_count);
  } else if (form == 1) {
    run.track(world.reduce_async(values, merge, world.size() / 2));
    kept.count = world.rank() == world.size() / 2 ? element_count : 0;
  } else {
    run.track(world.allreduce_async(
        values, merge, form == 2 ? collective_algorithm::ring : collective_algorithm::tree));
  }
  const auto wanted = std::span{expected}.subspan(kept.first, kept.count);
  run.expect(values.subspan(kept.first, kept.count), {wanted.begin(), wanted.end()});
}

/// These sums do round, so only their agreement between ranks and between calls can be exact.
void try_rounding(troupe::communicator& world, collective_algorithm algorithm) {
  const auto value = [](int rank, std::size_t index) {
    return 1.0F / static_cast<float>(pattern(0, rank, index) % 1000 + 1);
  };
  std::vector<float> sums(200);
  for (std::size_t index = 0; index < sums.size(); ++index)
    sums[index] = value(world.rank(), index);
  auto again = sums;
  world.allreduce(std::span{sums}, reduce_op::sum, algorithm);
  world.allreduce(std::span{again}, reduce_op::sum, algorithm);
  require(again == sums, "a repeated sum rounds differently");
  world.broadcast(again, 0);
  require(again == sums, "a sum rounds differently from rank 0's");
  for (std::size_t index = 0; index < sums.size(); ++index) {
    double exact = 0;
    for (int rank = 0; rank < world.size(); ++rank)
      exact += value(rank, index);
    require(std::abs(sums[index] - exact) <= exact * world.size() * 0x1p-24, "a rounded sum");
  }
}

}  // namespace

void sweep_types(troupe::communicator& world) {
  trials run(world, true);
  try_type<std::int8_t>(run, "int8");
  try_type<std::int16_t>(run, "int16");
  try_type<std::int32_t>(run, "int32");
  try_type<std::int64_t>(run, "int64");
  try_type<std::uint8_t>(run, "uint8");
  try_type<std::uint16_t>(run, "uint16");
  try_type<std::uint32_t>(run, "uint32");
  try_type<std::uint64_t>(run, "uint64");
  try_type<float>(run, "float");
  try_type<double>(run, "double");
  try_type<troupe::bfloat16>(run, "bfloat16");
  for (int form = 0; form < 4; ++form)
    try_own_reducer(run, form);
  run.finish();
  try_rounding(world, collective_algorithm::ring);
  try_rounding(world, collective_algorithm::tree);
}

}  // namespace ranks
