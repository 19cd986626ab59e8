#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <sstream>
#include <troupe/communicator.hpp>

#include "apps/commands.hpp"
#include "apps/launcher/world_launcher.hpp"
#include "apps/print_table.hpp"
#include "apps/world_options.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

struct allreduce_timing {
  std::uint64_t bytes = 0;
  std::size_t repeats = 0;
  double median_us = 0;
};

std::vector<std::uint64_t> parse_sizes(const bench_arguments& arguments) {
  const auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
  std::vector<std::uint64_t> sizes;
  std::istringstream list(arguments.bytes + ',');
  for (std::string text; std::getline(list, text, ',');) {
    const std::uint64_t bytes = text == "0" ? 0 : parse_size(text, "--bytes");
    if (bytes % sizeof(float) != 0)
      throw bad_input("--bytes: {} is no whole number of float32 values; give a multiple of 4",
                      bytes);
    if (bytes > memory / static_cast<std::uint64_t>(arguments.ranks))
      throw bad_input("--bytes: {} for each of {} ranks is more than this machine's {} of memory",
                      format_size(bytes), arguments.ranks, format_size(memory));
    sizes.push_back(bytes);
  }
  return sizes;
}

/// A whole number below 1024, so that sums are exact in any order. It differs by place and round,
/// so that a misplaced or stale chunk shows.
float term(std::size_t index, std::size_t round) {
  return static_cast<float>((static_cast<std::uint32_t>(index + round) * 2654435761U) >> 22U);
}

void check_sums(const communicator& world, std::span<const float> sums, std::size_t round) {
  const auto ranks = static_cast<float>(world.size());
  const float sum_of_ranks = ranks * (ranks - 1) / 2;
  for (std::size_t index = 0; index < sums.size(); ++index) {
    const float expected = ranks * term(index, round) + sum_of_ranks;
    if (sums[index] != expected)
      throw failure("a wrong sum on rank {}: element {} of {} is {}, and not {}", world.rank(),
                    index, sums.size(), sums[index], expected);
  }
}

allreduce_timing time_allreduce(communicator& world, std::span<float> values,
                                collective_algorithm algorithm) {
  constexpr std::size_t bytes_to_move = std::size_t{256} << 20U;
  const std::size_t bytes_a_call = (values.size_bytes() + 1) * static_cast<unsigned>(world.size());
  const std::size_t repeats = std::clamp<std::size_t>(bytes_to_move / bytes_a_call, 9, 300) | 1U;
  const std::size_t warm_ups = 2 + repeats / 10;
  const auto own = static_cast<float>(world.rank());
  std::vector<double> times_us;
  for (std::size_t round = 0; round < warm_ups + repeats; ++round) {
    for (std::size_t index = 0; index < values.size(); ++index)
      values[index] = term(index, round) + own;
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    world.allreduce(values, reduce_op::sum, algorithm);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (round >= warm_ups)
      times_us.push_back(time.count());
    // Checking must not take a core from a rank that is still being timed.
    world.barrier();
    check_sums(world, values, round);
  }
  world.allreduce(std::span{times_us}, reduce_op::max);
  std::ranges::sort(times_us);
  return {values.size_bytes(), repeats, times_us[repeats / 2]};
}

void print_timings(const bench_arguments& arguments, const std::vector<allreduce_timing>& timings) {
  if (arguments.json) {
    std::string entries;
    for (const allreduce_timing& timing : timings)
      entries += fmt::format(R"({}{{"bytes": {}, "median_us": {:.3f}}})",
                             entries.empty() ? "" : ",\n ", timing.bytes, timing.median_us);
    fmt::print("[{}]\n", entries);
    return;
  }
  text_table rows{{"size", "median us", "GB/s", "repeats"}};
  for (const allreduce_timing& timing : timings)
    rows.push_back(
        {format_size(timing.bytes), fmt::format("{:.1f}", timing.median_us),
         fmt::format("{:.3f}", static_cast<double>(timing.bytes) / timing.median_us / 1e3),
         std::to_string(timing.repeats)});
  print_table(fmt::format("allreduce of float32 with -n {}, in {} buffers", arguments.ranks,
                          arguments.buffers),
              rows);
}

int run_bench_rank(const bench_arguments& arguments, const std::vector<std::uint64_t>& sizes) {
  auto options = communicator_options::from_environment();
  if (!arguments.transport.empty())
    options.shared_memory = arguments.transport == "auto";
  const auto algorithm = arguments.algorithm == "ring"   ? collective_algorithm::ring
                         : arguments.algorithm == "tree" ? collective_algorithm::tree
                                                         : collective_algorithm::by_size;
  communicator world(options);
  std::vector<allreduce_timing> timings;
  for (const std::uint64_t bytes : sizes) {
    const auto time = [&](auto values) {
      timings.push_back(time_allreduce(world, values, algorithm));
    };
    if (arguments.buffers == "shared")
      time(shared_vector<float>(bytes / sizeof(float), world.allocator<float>()));
    else
      time(std::vector<float>(bytes / sizeof(float)));
  }
  const bool prints = world.rank() == 0;
  world.shutdown();
  if (prints)
    print_timings(arguments, timings);
  return 0;
}

}  // namespace

int bench_command(const bench_arguments& arguments) {
  const std::vector<std::uint64_t> sizes = parse_sizes(arguments);
  world_launch plan{tracker_options({arguments.ranks})};
  plan.options.out.clear();
  plan.program = [&] { return run_bench_rank(arguments, sizes); };
  return launch_world(std::move(plan));
}

}  // namespace troupe::internal
