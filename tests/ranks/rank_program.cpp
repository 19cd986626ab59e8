// One rank of the worlds that tests/cluster/test_collectives.py starts:
//
//   rank_program SCENARIO [WORD...] [SETTING=VALUE...]

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include "tests/ranks/mismatches.hpp"
#include "tests/ranks/sweep.hpp"
#include "tests/ranks/trials.hpp"

namespace ranks {
namespace {

using namespace std::chrono_literals;
using troupe::reduce_op;

struct scenario {
  troupe::communicator& world;
  troupe::communicator_options options;
  std::vector<std::string> words;

  int number(std::size_t place) const { return std::stoi(words.at(place)); }
};

/// `mismatch NAME ODD_RANK`
void disagree(scenario& given) {
  for (const mismatch& each : mismatches()) {
    if (each.name == given.words.at(0))
      return each.check(given.world, given.number(1));
  }
  throw std::invalid_argument("no such mismatch");
}

/// `repeat COUNT [RANK exit|fail|vanish|return]`: sums until the world fails, or that rank leaves
/// that way.
void repeat(scenario& given) {
  std::vector<float> values(given.number(0));
  given.world.barrier();
  std::cerr << "running\n";
  for (int round = 0;; ++round) {
    if (round == 3 && given.words.size() > 1 && given.world.rank() == given.number(1)) {
      std::cerr << "leaving\n";
      if (given.words.at(2) == "exit")
        std::exit(0);
      if (given.words.at(2) == "fail")
        std::exit(1);
      if (given.words.at(2) == "vanish")
        std::_Exit(0);
      return;
    }
    given.world.allreduce(std::span{values});
  }
}

/// `dawdle RANK MILLISECONDS`: that rank is late for one call, and slow inside another.
void dawdle(scenario& given) {
  troupe::communicator& world = given.world;
  const std::chrono::milliseconds delay(given.number(1));
  const bool is_slow = world.rank() == given.number(0);
  bool has_paused = false;
  std::vector<int> ones(100, 1);
  auto inside = world.allreduce_async(
      std::span{ones},
      [&](int& into, const int& from) {
        if (is_slow && !std::exchange(has_paused, true))
          std::this_thread::sleep_for(delay);
        into += from;
      },
      troupe::collective_algorithm::ring);
  if (is_slow)
    std::this_thread::sleep_for(delay);
  world.barrier();
  inside.wait();
  require(ones == std::vector(100, world.size()), "the sum with a slow rank");
}

std::int64_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kibibytes)
      return kibibytes * 1024;
  }
  throw std::runtime_error("/proc/self/status lacks " + field);
}

/// `press MEBIBYTES`: floods the last rank, which is late for everything. After each kind of call
/// it prints the most resident memory that was ever added to its buffers'.
void press(scenario& given) {
  troupe::communicator& world = given.world;
  const int last = world.size() - 1;
  const std::size_t share = (static_cast<std::size_t>(given.number(0)) << 18U) / world.size();
  std::vector<int> storage(2 * share * world.size(), 1);
  const auto values = std::span{storage}.first(storage.size() / 2);
  const auto others = std::span{storage}.last(storage.size() / 2);
  world.barrier();
  const std::int64_t before = status_bytes("VmRSS:");
  const auto measure = [&](const char* name, const std::function<void()>& calls) {
    // The delay is the fault: no event says that the others have sent all that they ever would.
    if (world.rank() == last)
      std::this_thread::sleep_for(100ms);
    calls();
    world.barrier();
    std::cout << name << ' ' << status_bytes("VmHWM:") - before << '\n';
  };
  measure("ring", [&] { world.allreduce(values); });
  measure("tree",
          [&] { world.allreduce(values, reduce_op::max, troupe::collective_algorithm::tree); });
  measure("slow_reducer", [&] {
    const auto slowly = [&, seen = 0U](int& into, const int& from) mutable {
      if (world.rank() == last && ++seen % (1U << 16U) == 0)
        std::this_thread::sleep_for(1ms);
      into = std::max(into, from);
    };
    world.reduce(values, slowly, last);
  });
  measure("broadcast", [&] { world.broadcast(values, last - 1); });
  measure("allgather", [&] { world.allgather(others.first(share), values); });
  measure("all_to_all", [&] { world.all_to_all(others, values); });
  measure("in_flight", [&] {
    std::vector<troupe::request> calls;
    for (std::size_t first = 0; first + 8192 <= values.size(); first += 8192)
      calls.push_back(world.allreduce_async(values.subspan(first, 8192)));
    for (troupe::request& call : calls)
      call.wait();
  });
  const auto flood = [&](int sender, std::size_t count, std::size_t times) {
    for (std::size_t index = 0; index < times; ++index) {
      if (world.rank() == sender)
        world.send(values.first(count), last);
      else if (world.rank() == last)
        world.receive(others.first(count), sender);
    }
  };
  measure("small_sends", [&] { flood(0, 4096, values.size() / 4096); });
  measure("tiny_sends", [&] { flood(1, 1, 20'000); });
  require(std::count(values.begin(), values.begin() + 8192, world.size()) == 8192, "the last sum");
}

/// `huge ring|tree`: more elements, and so more bytes, than 2^31.
void sum_huge(scenario& given) {
  troupe::communicator& world = given.world;
  // A prime period shows a chunk that went to the wrong place.
  const auto value = [](int rank, std::size_t index) { return index % 251 * (rank + 1) + rank; };
  std::vector<std::uint8_t> values((std::size_t{1} << 31U) + 12'345);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = static_cast<std::uint8_t>(value(world.rank(), index));
  world.allreduce(std::span{values}, reduce_op::sum,
                  given.words.at(0) == "ring" ? troupe::collective_algorithm::ring
                                              : troupe::collective_algorithm::tree);
  std::vector<std::uint8_t> sums(251);
  for (std::size_t index = 0; index < sums.size(); ++index) {
    for (int rank = 0; rank < world.size(); ++rank)
      sums[index] += value(rank, index);
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] != sums[index % 251])
      require(false, "element " + std::to_string(index));
  }
}

/// `traffic COUNT`: prints its metrics after one sum round the ring.
void show_traffic(scenario& given) {
  std::vector<float> values(given.number(0));
  given.world.allreduce(std::span{values}, reduce_op::sum, troupe::collective_algorithm::ring);
  std::cout << given.world.telemetry().metrics_text();
  // A rank that left would take its links with it.
  given.world.barrier();
}

/// `exit COUNT`: a child and then the rank itself call `std::exit`, the rank after its last calls.
void exit_after_calls(scenario& given) {
  const pid_t child = ::fork();
  if (child == 0)
    std::exit(0);
  ::waitpid(child, nullptr, 0);
  troupe::communicator& world = given.world;
  std::vector<int> values(given.number(0), 1);
  world.allreduce(std::span{values});
  // Ranks 1 and 0 exit straight after a send, while rank 2 still needs that and the Tracker.
  int token = values.back();
  if (world.rank() == 1) {
    world.send(std::span{&token, 1}, 0);
  } else if (world.rank() == 0) {
    world.receive(std::span{&token, 1}, 1);
    world.send(std::span{&token, 1}, 2);
  } else {
    world.receive(std::span{&token, 1}, 0);
    world.print("the sum is " + std::to_string(token));
  }
  std::exit(0);
}

/// `again`: makes a second world. All but rank 1 stay in the first until they get SIGUSR1.
void join_again(scenario& given) {
  sigset_t go_on;
  sigemptyset(&go_on);
  sigaddset(&go_on, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &go_on, nullptr);
  given.world.barrier();
  if (given.world.rank() != 1) {
    while (sigwaitinfo(&go_on, nullptr) != SIGUSR1) {
    }
  }
  given.world.shutdown();
  given.world = troupe::communicator(given.options);
  given.world.barrier();
}

void play(int argc, const char* const* argv) {
  const std::map<std::string, void (*)(scenario&)> scenarios{
      {"sweep", [](scenario& given) { sweep(given.world, given.options); }},
      {"lengths", [](scenario& given) { sweep_lengths(given.world, given.options); }},
      {"again", join_again},
      {"linger",
       [](scenario& given) {
         given.world.barrier();
         if (given.world.rank() == 1) {
           std::this_thread::sleep_for(given.options.failure_timeout);
           given.world.print("still here");
         }
       }},
      {"print", [](scenario& given) { given.world.print(given.words.at(given.world.rank())); }},
      {"mismatch", disagree},
      {"repeat", repeat},
      {"exit", exit_after_calls},
      {"dawdle", dawdle},
      {"press", press},
      {"traffic", show_traffic},
      {"huge", sum_huge}};
  if (argc < 2 || !scenarios.contains(argv[1]))
    throw std::invalid_argument("the first argument must name a scenario");
  const auto options = troupe::communicator_options::from_environment(argc, argv);
  troupe::communicator world(options);
  scenario given{world, options};
  std::copy_if(argv + 2, argv + argc, std::back_inserter(given.words),
               [](std::string_view word) { return word.find('=') == std::string_view::npos; });
  scenarios.at(argv[1])(given);
  world.shutdown();
}

}  // namespace
}  // namespace ranks

int main(int argc, char** argv) {
  try {
    ranks::play(argc, argv);
    return 0;
  } catch (const troupe::rank_lost& lost) {
    std::cerr << "rank_lost: " << lost.what() << '\n';
    return 1;
  } catch (const troupe::error& failure) {
    std::cerr << "error: " << failure.what() << '\n';
    return static_cast<int>(failure.kind());
  } catch (const std::exception& fault) {
    std::cerr << fault.what() << '\n';
    return 3;
  }
}
