#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <csignal>
#include <latch>
#include <thread>
#include <troupe/communicator.hpp>

#include "tests/ranks/mismatches.hpp"
#include "tests/ranks/sweep.hpp"

namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using troupe::communicator;
using troupe::error_kind;
using troupe::reduce_op;

/// Only a hang should reach this deadline.
const troupe::communicator_options usual{.call_timeout = 60s};
const troupe::communicator_options scaled_down{
    .call_timeout = 60s, .ring_above_count = 40, .chunk_bytes = 64, .bytes_in_flight = 512};

/// Runs `rank` on a thread for each rank, which owns its communicator.
void on_ranks(int size, const troupe::communicator_options& options,
              const std::function<void(communicator&)>& rank) {
  std::vector<std::jthread> threads;
  for (communicator& each : communicator::in_process(size, options)) {
    threads.emplace_back([&, given = std::move(each)]() mutable {
      try {
        communicator world = std::move(given);
        rank(world);
      } catch (const std::exception& thrown) {
        ADD_FAILURE() << "in a world of " << size << ": " << thrown.what();
      }
    });
  }
}

std::string error_of(const std::function<void()>& call, error_kind kind = error_kind::failure) {
  try {
    call();
  } catch (const troupe::error& thrown) {
    EXPECT_EQ(thrown.kind(), kind) << thrown.what();
    return thrown.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return {};
}

TEST(communicator, gives_two_ranks_the_same_bits_for_a_sum_of_different_nans) {
  on_ranks(2, usual, [](communicator& world) {
    std::vector values(1003, std::bit_cast<float>(0x7FC00001 + world.rank()));
    world.allreduce(std::span{values});
    std::vector<float> roots = values;
    world.broadcast(std::span{roots}, 0);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span{values}), std::as_bytes(std::span{roots})));
  });
}

TEST(communicator, rounds_to_the_nearest_whatever_the_caller_has_set) {
  on_ranks(2, usual, [](communicator& world) {
    std::fesetround(FE_UPWARD);
    for (int call = 0; call < 200; ++call) {
      std::array value{world.rank() == 0 ? 1.0F : 0x1p-30F};
      world.allreduce(std::span{value});
      ASSERT_EQ(value[0], 1.0F);
    }
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
  });
}

TEST(communicator, counts_its_traffic_and_says_whom_it_waits_for) {
  std::latch has_waited(1);
  on_ranks(3, usual, [&](communicator& world) {
    std::vector<float> values(300);
    for (int calls = 1; calls <= 3; ++calls) {
      world.allreduce(std::span{values}, reduce_op::sum, troupe::collective_algorithm::ring);
      EXPECT_EQ(world.telemetry().sum("troupe_actor_sent_bytes_total",
                                      {{"role", "collective"}, {"type", "chunk"}}),
                calls * 1600);
    }
    const troupe::telemetry_snapshot seen = world.telemetry();
    const std::string name = "rank " + std::to_string(world.rank());
    EXPECT_THAT(seen.diagnosis(), testing::ElementsAre(name + " waits for no other rank"));
    EXPECT_THAT(seen.status_json(), HasSubstr('"' + name + '"'));
    EXPECT_EQ(seen.samples().front().labels.at("node"), name);
    EXPECT_EQ(seen.url(), "");
    EXPECT_THAT(error_of([&] { seen.sum("troupe_actor_sent_bytes"); }, error_kind::bad_input),
                HasSubstr("did you mean \"troupe_actor_sent_bytes_total\""));
    EXPECT_THAT(error_of(
                    [&] {
                      seen.sum("troupe_actor_step", {{"rang", "0"}});
                    },
                    error_kind::bad_input),
                HasSubstr("did you mean \"rank\""));

    if (world.rank() == 0) {
      troupe::request call = world.receive_async(std::span{values}, 2);
      EXPECT_THAT(world.telemetry().diagnosis().at(0), testing::EndsWith("from rank 2"));
      has_waited.count_down();
    } else if (world.rank() == 2) {
      has_waited.wait();
      world.send(std::span{values}, 0);
    }
  });
}

TEST(communicator, keeps_two_groups_of_the_same_ranks_apart_by_their_tags) {
  on_ranks(2, usual, [](communicator& world) {
    const auto mesh = troupe::process_mesh::of_shape({2});
    world.along(mesh, "d0").barrier();
    std::array groups{world.along(mesh, "d0"), world.along(mesh, "d0", 1)};
    EXPECT_THAT(error_of([&] { world.along(mesh, "d0"); }, error_kind::bad_input),
                HasSubstr("tag"));
    std::array values{1, 1000};
    const auto start = [&](std::size_t which) {
      return groups.at(which).allreduce_async(std::span{values}.subspan(which, 1));
    };
    std::array{start(world.rank()), start(1 - world.rank())}[0].wait();
    EXPECT_THAT(values, testing::ElementsAre(2, 2000));
  });
}

TEST(communicator, does_not_wait_for_a_receive_from_itself_once_it_shuts_down) {
  on_ranks(1, usual, [](communicator& world) {
    const std::array value{1};
    world.send(std::span{value}, 0);
    EXPECT_THAT(error_of([&] { world.shutdown(); }), HasSubstr("a send to itself"));
  });
}

TEST(communicator, reuses_freed_buffers_and_gives_back_the_pages_of_large_ones) {
  auto memory = communicator::in_process(1).front().allocator<char>();
  char* const small = memory.allocate(1000);
  memory.deallocate(small, 1000);
  EXPECT_EQ(memory.allocate(990), small);
  constexpr std::size_t size = std::size_t{80} << 20U;
  char* const large = memory.allocate(size);
  large[size / 2] = 1;
  memory.deallocate(large, size);
  ASSERT_EQ(memory.allocate(size), large);
  EXPECT_EQ(large[size / 2], 0);
}

TEST(communicator, equals_a_serial_computation_for_1_to_9_ranks) {
  for (int size = 1; size <= 9; ++size) {
    on_ranks(size, scaled_down, [](communicator& world) {
      ranks::sweep(world, scaled_down);
      world.shutdown();
    });
  }
}

TEST(communicator, equals_it_at_the_default_boundaries) {
  on_ranks(3, usual, [](communicator& world) { ranks::sweep_lengths(world, usual); });
}

TEST(communicator, works_with_a_chunk_and_a_buffer_below_one_element) {
  on_ranks(3, {.call_timeout = 60s, .chunk_bytes = 1, .bytes_in_flight = 1},
           [](communicator& world) {
             ranks::sweep_briefly(world, 10);
             ranks::sweep_types(world);
           });
}

TEST(communicator, works_with_256_ranks) {
  on_ranks(256, usual, [](communicator& world) { ranks::sweep_briefly(world, 259); });
}

TEST(communicator, is_rank_0_of_1_without_a_tracker) {
  communicator world(scaled_down);
  EXPECT_EQ(std::tuple(world.rank(), world.size(), world.attempt()), std::tuple(0, 1, 0));
  ranks::sweep_briefly(world, 100);
  EXPECT_THAT(error_of([] { communicator({.size = 2}); }, error_kind::bad_input),
              HasSubstr("tracker"));
  EXPECT_THAT(error_of([] { communicator::in_process(0); }, error_kind::bad_input), HasSubstr("0"));
}

TEST(communicator, a_barrier_holds_until_all_have_entered) {
  std::atomic<int> entered = 0;
  on_ranks(5, usual, [&](communicator& world) {
    for (int round = 1; round <= 50; ++round) {
      ++entered;
      world.barrier();
      EXPECT_GE(entered, round * 5);
    }
  });
}

TEST(communicator, threads_share_it_under_different_tags) {
  on_ranks(2, scaled_down, [](communicator& world) {
    std::vector<std::jthread> threads;
    for (const int tag : {0, 1, 2, 3}) {
      threads.emplace_back([&world, tag] {
        for (int round = 0; round < 100; ++round) {
          const std::vector<int> sent(round * 3, round * 4 + tag);
          std::vector<int> received(sent.size());
          if (world.rank() == tag % 2) {
            world.send(std::span{sent}, 1 - world.rank(), tag);
          } else {
            world.receive(std::span{received}, 1 - world.rank(), tag);
            EXPECT_EQ(received, sent);
          }
        }
      });
    }
  });
}

TEST(communicator, a_small_send_is_copied_and_outlives_its_sender) {
  std::latch sent(1);
  on_ranks(2, usual, [&](communicator& world) {
    std::vector<int> values(4096, world.rank());
    if (world.rank() == 1) {
      world.send(std::span{values}, 0);
      values.assign(values.size(), 7);
      sent.count_down();
    } else {
      sent.wait();
      world.receive(std::span{values}, 1);
      EXPECT_EQ(values, std::vector(4096, 1));
    }
    world.shutdown();
  });
}

TEST(communicator, every_rank_learns_both_sides_of_a_mismatch) {
  for (const ranks::mismatch& each : ranks::mismatches()) {
    std::vector<std::jthread> worlds;
    for (const auto& place : {std::pair{2, 1}, {3, 0}, {6, 1}, {6, 5}}) {
      worlds.emplace_back([&each, place] {
        on_ranks(place.first, usual, [&](communicator& world) { each.check(world, place.second); });
      });
    }
  }
}

TEST(communicator, a_rank_that_leaves_early_is_named) {
  for (const int leaver : {0, 3}) {
    for (const bool by_receive : {false, true}) {
      on_ranks(4, usual, [&](communicator& world) {
        int value = 0;
        world.barrier();
        if (world.rank() == leaver)
          return;
        const std::string said = error_of([&] {
          by_receive ? world.receive(std::span{&value, 1}, leaver) : world.barrier();
        });
        EXPECT_THAT(said, AllOf(HasSubstr("rank " + std::to_string(leaver)), Not(HasSubstr("1m"))));
      });
    }
  }
}

TEST(communicator, the_deadline_names_who_had_not_entered) {
  std::latch entered(3);
  std::latch failed(3);
  on_ranks(4, {.call_timeout = 500ms}, [&](communicator& world) {
    if (world.rank() == 2) {
      failed.wait();
      EXPECT_THAT(error_of([&] { world.barrier(); }), HasSubstr("rank 2"));
      return;
    }
    entered.arrive_and_wait();
    troupe::request call = world.barrier_async();
    EXPECT_THAT(
        error_of([&] { call.wait(); }),
        AllOf(HasSubstr("barrier"), HasSubstr("500ms"), HasSubstr("raise TROUPE_CALL_TIMEOUT"),
              HasSubstr("rank 2, though alive, had not entered")));
    failed.count_down();
  });
}

TEST(communicator, the_deadline_goes_by_the_name_that_the_user_gave) {
  const std::array arguments{"program", "rabit_timeout_sec=1"};
  auto ranks = communicator::in_process(
      2, troupe::communicator_options::from_environment(arguments.size(), arguments.data()));
  EXPECT_THAT(error_of([&] { ranks[0].barrier(); }), HasSubstr("raise rabit_timeout_sec"));
  EXPECT_THAT(error_of([&] { ranks[1].barrier(); }), HasSubstr("raise rabit_timeout_sec"));
}

TEST(communicator, a_reducer_that_throws_fails_every_rank) {
  on_ranks(3, usual, [](communicator& world) {
    std::vector<int> values(30);
    const auto reducer = [&](int& /*into*/, const int& /*from*/) {
      if (world.rank() == 1)
        throw std::runtime_error("out of cheese");
    };
    EXPECT_THAT(error_of([&] {
                  world.allreduce(std::span{values}, reducer, troupe::collective_algorithm::ring);
                }),
                AllOf(HasSubstr("out of cheese"), HasSubstr("rank 1")));
  });
}

TEST(communicator, an_exception_that_drops_a_request_fails_the_world) {
  std::latch dropped(1);
  on_ranks(2, usual, [&](communicator& world) {
    if (world.rank() == 0) {
      dropped.wait();
      EXPECT_THAT(error_of([&] {
                    world.barrier();
                    world.barrier();
                  }),
                  HasSubstr("rank 1"));
      return;
    }
    try {
      const troupe::request call = world.barrier_async();
      EXPECT_FALSE(call.done());
      throw std::runtime_error("unwinding");
    } catch (const std::runtime_error&) {
      dropped.count_down();
    }
  });
}

TEST(communicator, a_wrong_argument_is_refused_on_its_own_rank_and_does_no_harm) {
  on_ranks(2, usual, [](communicator& world) {
    std::vector<float> storage(40);
    const std::span all{storage};
    const auto mesh = troupe::process_mesh::of_shape({2}, {"x"});
    const std::vector<std::pair<const char*, std::function<void()>>> cases{
        {"root", [&] { world.broadcast(all, 2); }},
        {"-1", [&] { world.reduce(all, reduce_op::sum, -1); }},
        {"bit_xor", [&] { world.allreduce(all, reduce_op::bit_xor); }},
        {"7", [&] { world.send(all, 7); }},
        {"-3", [&] { world.receive(all, -3); }},
        {"allgather", [&] { world.allgather(all.first(3), all.last(7)); }},
        {"allgather",
         [&] {
           world.allgather(all.first(3), all.last(6), {3, 2, 1});
         }},
        {"allgather",
         [&] {
           world.allgather(all.first(3), all.last(6), {3, 4});
         }},
        {"allgather",
         [&] {
           world.allgather(all.first(3), all.last(6), {4, 2});
         }},
        {"all_to_all", [&] { world.all_to_all(all.first(3), all.last(3)); }},
        {"all_to_all", [&] { world.all_to_all(all.first(4), all.last(6)); }},
        {"overlap", [&] { world.all_to_all(all.first(4), all.subspan(2, 4)); }},
        {"5", [&] { world.segment_of(5, 10); }},
        {"\"y\"", [&] { world.along(mesh, "y"); }},
        {"2", [&] { world.along(troupe::process_mesh::of_shape({3}), "d0"); }},
        {"mesh", [&] { world.along(troupe::process_mesh({1}, {0}), "d0"); }}};
    for (const auto& each : std::span{cases}.first(world.rank() == 1 ? cases.size() : 0))
      EXPECT_THAT(error_of(each.second, error_kind::bad_input), HasSubstr(each.first));
    ranks::sweep_briefly(world, 5);
  });
}

TEST(communicator, checkpoints_count_up_and_keep_each_ranks_own_state) {
  on_ranks(3, usual, [](communicator& world) {
    const auto loaded = [&] {
      const troupe::saved_state state = world.load_checkpoint();
      return std::tuple(state.version, state.global, state.local);
    };
    EXPECT_EQ(loaded(), std::tuple(0U, "", ""));
    const std::string own(world.rank() * 300'000, static_cast<char>(world.rank()));
    EXPECT_EQ(world.checkpoint("of rank " + std::to_string(world.rank()), own), 1U);
    EXPECT_TRUE(loaded() == std::tuple(1U, "of rank 0", own));
    EXPECT_EQ(world.checkpoint("second"), 2U);
    EXPECT_EQ(loaded(), std::tuple(2U, "second", ""));
    world.barrier();
  });
}

TEST(communicator, shutdown_finishes_calls_in_flight_and_ends_all_use) {
  on_ranks(2, usual, [](communicator& first) {
    communicator world = std::move(first);
    // NOLINTNEXTLINE(bugprone-use-after-move): it must be refused.
    EXPECT_THAT(error_of([&] { first.barrier(); }, error_kind::bad_input), HasSubstr("moved"));
    auto group = world.along(troupe::process_mesh::of_shape({2}), "d0");
    troupe::shared_vector<int> values(100'000, 1, world.allocator<int>());
    troupe::request call = world.allreduce_async(std::span{values});
    world.shutdown();
    EXPECT_TRUE(call.done());
    EXPECT_EQ(values.back(), 2);
    world.shutdown();
    for (communicator* each : {&world, &group})
      EXPECT_THAT(error_of([&] { each->barrier(); }, error_kind::bad_input), HasSubstr("shut"));
  });
}

TEST(communicator, its_memory_outlives_it) {
  auto values = troupe::shared_vector<int>(3, 7, communicator(usual).allocator<int>());
  values.resize(1'000'000, 8);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(values.data()) % 64, 0U);
  EXPECT_EQ(values.front() + values.back(), 15);
}

TEST(communicator, installs_no_signal_handler) {
  on_ranks(2, usual, [](communicator& world) {
    world.barrier();
    for (const int number : {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGABRT, SIGCHLD, SIGPIPE}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      // The test's own parent may have left a signal ignored.
      EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << number;
    }
  });
}

}  // namespace
