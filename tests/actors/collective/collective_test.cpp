#include "actors/collective/collective.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "learning/base/random.hpp"
#include "messages/buffer_pool.hpp"
#include "tests/support/fake_context.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::size_t chunk = 4;
constexpr std::size_t window = 2;
constexpr collective_tuning tiny{chunk * sizeof(float), 8 * window* chunk * sizeof(float), 6};
constexpr collective_tuning agreeing{tiny.chunk_bytes, tiny.bytes_in_flight, 6, true};

call_signature allreduce_on(collective_algorithm algorithm, std::size_t count) {
  return {.algorithm = algorithm, .count = count};
}

/// Of such mixed magnitudes that the order of a sum shows in its bits.
template <class Element>
Element input(std::uint32_t rank, std::size_t index) {
  const random_stream random = random_stream(1, "input").branch(rank);
  return static_cast<Element>(std::ldexp(static_cast<double>(random.bits(index)) * 0x1p-64 - 0.5,
                                         static_cast<int>(random.below(~index, 9))));
}

template <class Element>
Element tree_sum(std::uint32_t rank, std::uint32_t ranks, std::size_t index) {
  auto sum = input<Element>(rank, index);
  for (std::uint32_t child = 2 * rank + 1; child <= 2 * rank + 2 && child < ranks; ++child)
    sum += tree_sum<Element>(child, ranks, index);
  return sum;
}

/// What the call must give, computed serially in the documented order.
template <class Element>
std::vector<Element> expected_of(const call_signature& call, std::uint32_t ranks) {
  std::vector<Element> result;
  for (std::uint32_t owner = 0; owner < ranks; ++owner) {
    const range segment = ring_segment(call.count, ranks, owner);
    for (std::size_t index = segment.first; index < segment.end(); ++index) {
      Element ring_sum = 0;
      for (std::uint32_t hop = 1; hop <= ranks; ++hop)
        ring_sum += input<Element>((owner + hop) % ranks, index);
      if (call.kind == collective_kind::allgather)
        result.push_back(input<Element>(owner, index));
      else if (call.algorithm == collective_algorithm::tree)
        result.push_back(tree_sum<Element>(0, ranks, index));
      else
        result.push_back(ring_sum);
    }
  }
  return result;
}

/// Collectives joined by queues, which deliver in seeded order but first in, first out.
class group {
 public:
  group(std::uint32_t ranks, std::uint64_t seed, collective_tuning tuning = tiny)
      : random(seed), ranks_(ranks) {
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
      contexts_.emplace_back(
          logics.emplace_back(1, neighbours_of(rank, ranks), std::nullopt, tuning));
  }

  template <class Element = float>
  void enter(std::uint32_t rank, call_signature call, std::uint32_t operation = 0) {
    payload buffer = pool_.allocate<Element>(call.count);
    for (std::size_t index = 0; index < call.count; ++index)
      buffer.writable<Element>()[index] = input<Element>(rank, index);
    const payload copy = gives_input ? pool_.copy_of(buffer.view<char>()) : payload{};
    logics[rank].on(worker_at{rank},
                    message::collective_call{{0, 7, operation}, call, buffer, {}, copy});
    collect(rank);
  }

  void deliver(std::size_t most = SIZE_MAX) {
    for (; most > 0 && !queues_.empty(); --most) {
      const auto queue = std::next(queues_.begin(), static_cast<long>(random() % queues_.size()));
      const auto [from, to] = queue->first;
      message::any body = std::move(queue->second.front());
      queue->second.pop_front();
      if (queue->second.empty())
        queues_.erase(queue);
      if (auto* data = std::get_if<message::chunk>(&body))
        logics[to].on(collective_at{from}, std::move(*data));
      else
        logics[to].on(collective_at{from}, std::get<message::credit>(body));
      collect(to);
    }
  }

  /// Enters the call on all ranks in seeded order, with some traffic in between.
  template <class Element = float>
  void run(call_signature call) {
    std::vector<std::uint32_t> order(ranks_);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    for (const std::uint32_t rank : order) {
      enter<Element>(rank, call);
      deliver(random() % 8);
    }
    deliver();
  }

  template <class Element = float>
  void expect_results(call_signature call, std::uint32_t operation = 0) {
    const std::vector<Element> expected = expected_of<Element>(call, ranks_);
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      ASSERT_TRUE(results.contains({rank, operation})) << rank << ": " << wait_of(logics[rank]);
      const auto got = results[{rank, operation}].template view<Element>();
      ASSERT_EQ(got.size(), call.count);
      const range valid = call.kind == collective_kind::reduce_scatter
                              ? ring_segment(call.count, ranks_, rank)
                              : range{0, call.count};
      for (std::size_t index = valid.first; index < valid.end(); ++index)
        ASSERT_EQ(got[index], expected[index]) << "rank " << rank << ", element " << index;
    }
  }

  std::mt19937_64 random;
  /// Otherwise chunks refer to the sender's buffer, as within a process.
  bool copies = true;
  bool gives_input = false;
  std::deque<collective> logics;
  /// By rank and operation.
  std::map<std::pair<std::uint32_t, std::uint32_t>, payload> results;
  /// The most chunks of one call that one neighbour was sent and had not finished with.
  std::size_t most_in_flight = 0;

 private:
  /// Each chunk carries a copy in a buffer of its own, as over a link. Whoever keeps the chunk
  /// keeps a reference, so those in flight can be counted without trusting the credits.
  void watch(std::uint32_t from, std::uint32_t to, message::chunk& data) {
    auto& flying = in_flight_[{from, to, data.id.operation}];
    std::erase_if(flying, [](const payload& copy) { return copy.unique(); });
    flying.push_back(pool_.copy_of<char>(data.data.view<char>()));
    most_in_flight = std::max(most_in_flight, flying.size());
    data.data = flying.back();
  }

  void collect(std::uint32_t rank) {
    for (envelope& mail : std::exchange(contexts_[rank].sent, {})) {
      if (auto* result = std::get_if<message::collective_result>(&mail.body)) {
        EXPECT_EQ(mail.to, actor_address(worker_at{rank}));
        EXPECT_TRUE(results.insert({{rank, result->id.operation}, result->buffer}).second);
        continue;
      }
      if (auto* data = std::get_if<message::chunk>(&mail.body); data != nullptr && copies)
        watch(rank, mail.to.index, *data);
      queues_[{rank, mail.to.index}].push_back(std::move(mail.body));
    }
  }

  std::uint32_t ranks_;
  buffer_pool pool_;
  std::deque<fake_context> contexts_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::deque<message::any>> queues_;
  std::map<std::array<std::uint32_t, 3>, std::vector<payload>> in_flight_;
};

const std::array<call_signature, 4> every_kind{
    call_signature{.algorithm = collective_algorithm::ring},
    call_signature{.algorithm = collective_algorithm::tree},
    call_signature{.kind = collective_kind::reduce_scatter},
    call_signature{.kind = collective_kind::allgather}};

TEST(collective, equals_the_serial_computation_on_every_rank) {
  std::uint64_t seed = 0;
  for (std::uint32_t ranks = 1; ranks <= 9; ++ranks) {
    for (const std::size_t count : std::initializer_list<std::size_t>{
             0, 1, ranks - 1, chunk - 1, chunk, chunk + 1, chunk * window + 1, ranks * chunk - 1,
             ranks * chunk, ranks * chunk + 1, 3 * ranks * chunk * window + 5}) {
      for (call_signature call : every_kind) {
        call.count = count;
        for (const bool copies : {true, false}) {
          SCOPED_TRACE(fmt::format("{} ranks, {} elements, seed {}", ranks, count, ++seed));
          group all(ranks, seed);
          all.copies = copies;
          all.run(call);
          ASSERT_NO_FATAL_FAILURE(all.expect_results(call));
          ASSERT_LE(all.most_in_flight, window);
        }
      }
    }
  }
}

TEST(collective, adds_float64_and_survives_a_chunk_below_one_element) {
  for (call_signature call : every_kind) {
    call.element = element_format::of<double>();
    call.count = 23;
    group all(5, 1, {.chunk_bytes = 3, .bytes_in_flight = 1});
    all.run<double>(call);
    all.expect_results<double>(call);
    EXPECT_EQ(all.most_in_flight, 1U);
  }
}

TEST(collective, two_ranks_that_give_copies_send_at_once_and_get_the_trees_sum) {
  for (const std::size_t count : {1, 5, 700}) {
    const call_signature call = allreduce_on(collective_algorithm::tree, count);
    group pair(2, count, count < 700 ? agreeing : collective_tuning{});
    pair.gives_input = true;
    pair.enter(0, call);
    EXPECT_GT(pair.most_in_flight, 0U);
    pair.copies = false;
    pair.enter(1, call);
    pair.deliver();
    pair.expect_results(call);
  }
}

TEST(collective, takes_the_tree_for_small_inputs_and_the_ring_for_large) {
  for (const std::size_t count : {6, 7}) {
    const call_signature tree = allreduce_on(collective_algorithm::tree, count);
    const call_signature ring = allreduce_on(collective_algorithm::ring, count);
    ASSERT_NE(expected_of<float>(tree, 7), expected_of<float>(ring, 7));
    group all(7, 1);
    all.run({.count = count});
    all.expect_results(count == 6 ? tree : ring);
  }
}

TEST(collective, a_late_rank_is_sent_one_window_and_is_named) {
  for (call_signature call : every_kind) {
    call.count = 400;
    for (std::uint32_t late = 0; late < 5; ++late) {
      group all(5, late);
      for (std::uint32_t other = 1; other < 5; ++other)
        all.enter((late + other) % 5, call);
      all.deliver();
      EXPECT_EQ(all.most_in_flight, window);
      const std::uint32_t neighbour = call.algorithm != collective_algorithm::tree ? (late + 1) % 5
                                      : late == 0                                  ? 1
                                                                                   : (late - 1) / 2;
      EXPECT_THAT(wait_of(all.logics[neighbour]),
                  AllOf(HasSubstr("step 7"), HasSubstr(fmt::format("collective {}", late))));
      EXPECT_EQ(wait_of(all.logics[late]), "nobody");
      all.enter(late, call);
      all.deliver();
      all.expect_results(call);
      EXPECT_EQ(all.most_in_flight, window);
      EXPECT_EQ(wait_of(all.logics[neighbour]), "nobody");
    }
  }
}

TEST(collective, matches_calls_that_ranks_enter_in_different_orders) {
  const auto call = [](std::uint32_t operation) {
    call_signature signature = every_kind[operation % every_kind.size()];
    signature.count = 1 + 17 * operation;
    return signature;
  };
  constexpr std::uint32_t ranks = 5;
  constexpr std::uint32_t calls = 8;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    group all(ranks, seed);
    std::vector<std::uint32_t> entries(ranks * calls);
    std::iota(entries.begin(), entries.end(), 0);
    std::shuffle(entries.begin(), entries.end(), all.random);
    for (const std::uint32_t entry : entries) {
      all.enter(entry % ranks, call(entry / ranks), entry / ranks);
      all.deliver(all.random() % 30);
    }
    all.deliver();
    for (std::uint32_t operation = 0; operation < calls; ++operation)
      all.expect_results(call(operation), operation);
    EXPECT_LE(all.most_in_flight, window);
  }
}

std::string mismatch_of(call_signature first, call_signature second) {
  group pair(2, 0, agreeing);
  return error_from(
      [&] {
        pair.enter(0, first);
        pair.deliver();
        pair.enter(1, second);
        pair.deliver();
      },
      error_kind::failure);
}

TEST(collective, a_mismatch_names_both_calls) {
  EXPECT_THAT(mismatch_of({.count = 3}, {.count = 100}),
              AllOf(HasSubstr("call 7"), HasSubstr("rank 0 called allreduce of 3 float32"),
                    HasSubstr("rank 1 called allreduce of 100 float32")));
  EXPECT_THAT(mismatch_of({.kind = collective_kind::allgather, .count = 8},
                          allreduce_on(collective_algorithm::ring, 8)),
              AllOf(HasSubstr("rank 0 called allgather of 8 float32"),
                    HasSubstr("rank 1 called allreduce of 8 float32 on the ring")));
}

TEST(collective, a_mismatch_is_found_even_if_no_data_would_cross) {
  EXPECT_THAT(mismatch_of({.count = 0}, {.count = 3}),
              AllOf(HasSubstr("allreduce of 0"), HasSubstr("allreduce of 3")));
  EXPECT_THAT(mismatch_of({.kind = collective_kind::reduce_scatter, .count = 1},
                          {.kind = collective_kind::allgather, .count = 1}),
              AllOf(HasSubstr("reduce-scatter of 1"), HasSubstr("allgather of 1")));
}

TEST(collective, no_rank_finishes_a_call_on_which_one_rank_disagrees) {
  const std::array<call_signature, 6> calls{
      call_signature{.count = 1},
      call_signature{.count = 50},
      call_signature{.kind = collective_kind::reduce_scatter, .count = 1},
      call_signature{.kind = collective_kind::broadcast, .count = 2},
      call_signature{.kind = collective_kind::broadcast, .count = 2, .root = 4},
      call_signature{.kind = collective_kind::reduce, .count = 9, .root = 2}};
  constexpr std::uint32_t ranks = 6;
  for (std::size_t pair = 0; pair < calls.size() * calls.size(); ++pair) {
    const call_signature& usual = calls[pair / calls.size()];
    const call_signature& odd = calls[pair % calls.size()];
    for (std::uint32_t odd_rank = 0; odd_rank < ranks && usual != odd; ++odd_rank) {
      group all(ranks, pair, agreeing);
      for (std::uint32_t rank = 0; rank < ranks; ++rank)
        all.enter(rank, rank == odd_rank ? odd : usual);
      EXPECT_THAT(error_from([&] { all.deliver(); }, error_kind::failure),
                  AllOf(HasSubstr(describe(usual)), HasSubstr(describe(odd)),
                        HasSubstr(fmt::format("rank {} called", odd_rank))));
      EXPECT_TRUE(all.results.empty());
    }
  }
}

TEST(collective, refuses_a_chunk_whose_buffer_was_taken_back) {
  buffer_pool pool;
  collective logic(1, neighbours_of(1, 2), std::nullopt);
  fake_context context(logic);
  const call_signature call{.kind = collective_kind::broadcast, .count = 4};
  const payload data = pool.allocate<float>(4);
  data.set_withdrawn(true);
  logic.on(worker_at{1}, message::collective_call{{}, call, pool.allocate<float>(4)});
  EXPECT_THAT(error_from(
                  [&] {
                    logic.on(collective_at{0}, message::chunk{{}, call, 1, 0, false, data});
                  },
                  error_kind::failure),
              HasSubstr("gave up broadcast"));
  EXPECT_TRUE(context.sent.empty());
}

TEST(collective, keeps_a_lent_buffer_until_the_credit_for_its_last_chunk) {
  buffer_pool pool;
  collective logic(1, neighbours_of(0, 2), std::nullopt, tiny);
  fake_context context(logic);
  const call_signature call{.kind = collective_kind::broadcast, .count = chunk * window};
  logic.on(worker_at{0},
           message::collective_call{
               .signature = call, .buffer = pool.allocate<float>(call.count), .lent = true});
  ASSERT_EQ(context.sent.size(), window);
  for (const envelope& mail : context.sent)
    EXPECT_EQ(std::get<message::chunk>(mail.body).wants_credit, &mail == &context.sent.back());
  logic.on(collective_at{1}, message::credit{});
  EXPECT_TRUE(std::holds_alternative<message::collective_result>(context.sent.back().body));
}

TEST(collective, refuses_a_call_entered_twice_or_with_the_wrong_buffer) {
  group pair(2, 0);
  pair.enter(0, {.count = 3});
  EXPECT_THAT(error_from([&] { pair.enter(0, {.count = 3}); }, error_kind::failure),
              HasSubstr("twice"));
  EXPECT_THAT(error_from([&] { pair.enter<double>(1, {.count = 3}); }, error_kind::failure),
              HasSubstr("was given a buffer of 24 bytes"));
}

}  // namespace
}  // namespace troupe::internal
