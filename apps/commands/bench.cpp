#include <algorithm>
#include <chrono>
#include <sstream>
#include <troupe/communicator.hpp>

#include "apps/bench/checked_collectives.hpp"
#include "apps/commands/print_table.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/world_launcher.hpp"
#include "config/error.hpp"
#include "config/resources.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

struct bench_arguments {
  const checked_collective* collective = nullptr;
  world_arguments world;
  std::string bytes;
  /// Empty leaves it to the environment.
  std::string transport;
  std::string buffers = "ordinary";
  std::string algorithm = "auto";
  bool json = false;
};

struct call_timing {
  std::uint64_t bytes = 0;
  std::size_t repeats = 0;
  double median_us = 0;
};

std::vector<std::uint64_t> parse_sizes(const bench_arguments& arguments) {
  const auto memory = usable_memory();
  std::vector<std::uint64_t> sizes;
  std::istringstream list(arguments.bytes + ',');
  for (std::string text; std::getline(list, text, ',');) {
    const std::uint64_t bytes = text == "0" ? 0 : parse_size(text, "--bytes");
    if (bytes % sizeof(float) != 0)
      throw bad_input("--bytes: {} is no whole number of float32 values; give a multiple of 4",
                      bytes);
    const std::uint64_t blocks_bytes = sizeof(float) * static_cast<unsigned>(arguments.world.ranks);
    if (arguments.collective->has_input && bytes % blocks_bytes != 0)
      throw bad_input("--bytes: {} is no {} equal blocks of float32 values; give a multiple of {}",
                      bytes, arguments.world.ranks, blocks_bytes);
    if (bytes > memory.amount / static_cast<std::uint64_t>(arguments.world.ranks) /
                    (arguments.collective->has_input ? 2 : 1))
      throw bad_input("--bytes: {} for each of {} ranks is more than the {}", format_size(bytes),
                      arguments.world.ranks, memory.description);
    sizes.push_back(bytes);
  }
  return sizes;
}

call_timing time_collective(const checked_collective& collective, const checked_call& call) {
  communicator& world = call.world;
  const checked_sums sums(collective.has_input ? call.input : call.values, world.rank(),
                          world.size());
  std::vector<double> times_us;
  for (std::size_t round = 0; round < sums.rounds(); ++round) {
    sums.fill(round);
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    collective.run(call);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (round >= sums.warm_ups())
      times_us.push_back(time.count());
    // Checking must not take a core from a rank that is still being timed.
    world.barrier();
    collective.check(call, sums, round);
  }
  world.allreduce(std::span{times_us}, reduce_op::max);
  std::ranges::sort(times_us);
  return {call.values.size_bytes(), times_us.size(), times_us[times_us.size() / 2]};
}

void print_timings(const bench_arguments& arguments, const std::vector<call_timing>& timings) {
  if (arguments.json) {
    std::string entries;
    for (const call_timing& timing : timings)
      entries += fmt::format(R"({}{{"bytes": {}, "median_us": {:.3f}}})",
                             entries.empty() ? "" : ",\n ", timing.bytes, timing.median_us);
    fmt::print("[{}]\n", entries);
    return;
  }
  text_table rows{{"size", "median us", "GB/s", "repeats"}};
  for (const call_timing& timing : timings)
    rows.push_back(
        {format_size(timing.bytes), fmt::format("{:.1f}", timing.median_us),
         fmt::format("{:.3f}", static_cast<double>(timing.bytes) / timing.median_us / 1e3),
         std::to_string(timing.repeats)});
  print_table(fmt::format("{} of float32 with -n {}, in {} buffers", arguments.collective->name,
                          arguments.world.ranks, arguments.buffers),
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
  std::vector<call_timing> timings;
  for (const std::uint64_t bytes : sizes) {
    const std::size_t count = bytes / sizeof(float);
    const auto time = [&](auto values) {
      auto input = values;
      values.resize(count);
      input.resize(arguments.collective->has_input ? count : 0);
      timings.push_back(time_collective(*arguments.collective, {world, values, input, algorithm}));
    };
    if (arguments.buffers == "shared")
      time(shared_vector<float>(world.allocator<float>()));
    else
      time(std::vector<float>());
  }
  const bool prints = world.rank() == 0;
  world.shutdown();
  if (prints)
    print_timings(arguments, timings);
  return 0;
}

int run_bench(const bench_arguments& arguments) {
  const std::vector<std::uint64_t> sizes = parse_sizes(arguments);
  world_launch plan{arguments.world.tracker_options()};
  plan.options.out.clear();
  plan.program = [&] { return run_bench_rank(arguments, sizes); };
  return launch_world(std::move(plan));
}

void declare_collective(command_parser& bench, const checked_collective& collective) {
  command_parser& parser = bench.subcommand(collective.name, collective.summary);
  bench_arguments& arguments = parser.runs(run_bench);
  arguments.collective = &collective;
  arguments.world.declare_only_ranks(parser);
  parser.text("--bytes", "LIST", arguments.bytes, "Buffer sizes, as in 8,64k,16MB").required();
  parser.choice("--transport", {"auto", "tcp"}, arguments.transport,
                "With tcp, no shared memory (auto)");
  parser.choice(
      "--buffers", {"ordinary", "shared"}, arguments.buffers,
      fmt::format("Shared ones come from the communicator's allocator ({})", arguments.buffers));
  if (collective.has_algorithms)
    parser.choice("--algorithm", {"auto", "ring", "tree"}, arguments.algorithm,
                  fmt::format("With auto, the size decides ({})", arguments.algorithm));
  parser.flag("--json", arguments.json, "Prints a list of {bytes, median_us}");
}

void declare_bench(command_parser& parser) {
  for (const checked_collective& collective : checked_collectives)
    declare_collective(parser, collective);
}

}  // namespace

command_type bench_command() {
  return {"bench", "Time a collective on this machine", declare_bench};
}

}  // namespace troupe::internal
