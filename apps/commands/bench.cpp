#include <algorithm>
#include <chrono>
#include <sstream>
#include <troupe/communicator.hpp>

#include "apps/bench/checked_sums.hpp"
#include "apps/commands/print_table.hpp"
#include "apps/commands/shared_arguments.hpp"
#include "apps/launcher/world_launcher.hpp"
#include "config/error.hpp"
#include "config/resources.hpp"
#include "config/units.hpp"

namespace troupe::internal {
namespace {

struct bench_arguments {
  world_arguments world;
  std::string bytes;
  /// Empty leaves it to the environment.
  std::string transport;
  std::string buffers = "ordinary";
  std::string algorithm = "auto";
  bool json = false;
};

struct allreduce_timing {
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
    if (bytes > memory.amount / static_cast<std::uint64_t>(arguments.world.ranks))
      throw bad_input("--bytes: {} for each of {} ranks is more than the {}", format_size(bytes),
                      arguments.world.ranks, memory.description);
    sizes.push_back(bytes);
  }
  return sizes;
}

allreduce_timing time_allreduce(communicator& world, std::span<float> values,
                                collective_algorithm algorithm) {
  const checked_sums sums(values, world.rank(), world.size());
  std::vector<double> times_us;
  for (std::size_t round = 0; round < sums.rounds(); ++round) {
    sums.fill(round);
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    world.allreduce(values, reduce_op::sum, algorithm);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (round >= sums.warm_ups())
      times_us.push_back(time.count());
    // Checking must not take a core from a rank that is still being timed.
    world.barrier();
    if (const auto wrong = sums.first_wrong(round))
      throw failure("a wrong sum on rank {}: element {} of {} is {}, and not {}", world.rank(),
                    *wrong, values.size(), values[*wrong], sums.expected(*wrong, round));
  }
  world.allreduce(std::span{times_us}, reduce_op::max);
  std::ranges::sort(times_us);
  return {values.size_bytes(), times_us.size(), times_us[times_us.size() / 2]};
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
  print_table(fmt::format("allreduce of float32 with -n {}, in {} buffers", arguments.world.ranks,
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

int bench_allreduce(const bench_arguments& arguments) {
  const std::vector<std::uint64_t> sizes = parse_sizes(arguments);
  world_launch plan{arguments.world.tracker_options()};
  plan.options.out.clear();
  plan.program = [&] { return run_bench_rank(arguments, sizes); };
  return launch_world(std::move(plan));
}

void declare_bench(command_parser& parser) {
  command_parser& allreduce =
      parser.subcommand("allreduce", "Time checked float32 sums over N processes");
  bench_arguments& arguments = allreduce.runs(bench_allreduce);
  arguments.world.declare_only_ranks(allreduce);
  allreduce.text("--bytes", "LIST", arguments.bytes, "Buffer sizes, as in 8,64k,16MB").required();
  allreduce.choice("--transport", {"auto", "tcp"}, arguments.transport,
                   "With tcp, no shared memory (auto)");
  allreduce.choice(
      "--buffers", {"ordinary", "shared"}, arguments.buffers,
      fmt::format("Shared ones come from the communicator's allocator ({})", arguments.buffers));
  allreduce.choice("--algorithm", {"auto", "ring", "tree"}, arguments.algorithm,
                   fmt::format("With auto, the size decides ({})", arguments.algorithm));
  allreduce.flag("--json", arguments.json, "Prints a list of {bytes, median_us}");
}

}  // namespace

command_type bench_command() {
  return {"bench", "Time a collective on this machine", declare_bench};
}

}  // namespace troupe::internal
