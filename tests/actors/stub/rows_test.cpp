// Sparse rows on their way from a Stub to real Servers and back.

#include <limits>
#include <numeric>

#include "actors/server/server.hpp"
#include "actors/stub/stub.hpp"
#include "tests/actors/server/small_setup.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using key_values = std::map<std::uint64_t, float>;

/// One table of dim 1 that starts at 0 and takes plain steps of rate 1, and nothing dense.
constexpr const char* one_table =
    R"(model.layers=[{"name": "wide", "type": "sparse_linear", "inputs": ["categorical"],
                      "units": 1, "bias": false, "optimizer": {"type": "sgd", "lr": 1}}])";

/// Three Workers on one node, and two Servers. Server 0 is on that node, and Server 1 is remote.
class sparse_rows : public testing::Test {
 protected:
  void start(std::vector<std::string> settings = {}, std::size_t shared_bytes = 0) {
    settings.insert(settings.begin(),
                    {one_table, "cluster.nodes=2", "cluster.workers=3", "cluster.servers=2"});
    setup = small_setup(folder, std::move(settings), {0, 1, 2}, small_sparse_job);
    setup.actors.servers = {0, 1};
    setup.pool = std::make_shared<buffer_pool>(shared_bytes);
    logic = make_ring_stub(setup, compute_thread);
    context.emplace(*logic);
    for (std::uint32_t number = 0; number < 2; ++number) {
      server_contexts.emplace_back(
          servers.emplace_back(setup, number, compute_thread, compute_thread));
      servers.back().on(trainer_at{0}, message::load{});
      server_contexts.back().run_all();
    }
  }

  void pull(std::uint32_t rank, std::uint64_t round, const std::vector<std::uint64_t>& keys) {
    std::vector<key_entry> entries;
    entries.reserve(keys.size());
    for (const std::uint64_t key : keys)
      entries.push_back({key});
    batch_keys& listed = pulled.at(rank);
    listed.index(entries);
    buffer_pool& pool = *setup.pool;
    std::vector<std::uint32_t> occurrences(needs_counts ? listed.keys().size() : 0);
    std::vector<std::uint32_t> fields(occurrences.size());
    if (needs_counts)
      listed.count(occurrences, fields);
    logic->on(worker_at{rank},
              message::pull{0,
                            round,
                            {pool.copy_of(listed.keys()), pool.copy_of<std::uint32_t>(occurrences),
                             pool.copy_of<std::uint32_t>(fields), listed.ends()},
                            round});
    context->run_all();
  }

  void pull_all(std::uint64_t round, const std::vector<std::uint64_t>& keys) {
    for (std::uint32_t rank = 0; rank < 3; ++rank)
      pull(rank, round, keys);
  }

  void push(std::uint32_t rank, std::uint64_t step, const key_values& gradients) {
    std::vector<float> ordered;
    for (const std::uint64_t key : pulled.at(rank).keys())
      ordered.push_back(gradients.at(key));
    logic->on(worker_at{rank}, message::push_rows{0, step, {setup.pool->copy_of<float>(ordered)}});
  }

  template <class Message>
  void deliver(const std::vector<addressed<Message>>& messages) {
    for (const auto& each : messages)
      servers.at(each.to.index).on(stub_at{0}, static_cast<const Message&>(each));
  }

  /// As if each Worker had a node of its own.
  static std::vector<addressed<message::update_rows>> only_of(
      std::vector<addressed<message::update_rows>> sent, std::uint32_t rank) {
    for (auto& update : sent)
      std::erase_if(update.shares, [&](const sparse_share& share) { return share.rank != rank; });
    return sent;
  }

  /// Has the Workers pull all of 20 keys, none and 10, and returns how often each is asked for.
  std::map<std::uint64_t, std::size_t> times_asked() {
    std::vector<std::uint64_t> keys(20);
    std::iota(keys.begin(), keys.end(), 0);
    pull(0, 0, keys);
    pull(2, 0, {});
    EXPECT_THAT(context->take<message::get_rows>(), IsEmpty());
    pull(1, 0, {keys.begin(), keys.begin() + 10});
    std::map<std::uint64_t, std::size_t> times;
    for (const auto& request : context->take<message::get_rows>()) {
      for (const payload& list : request.key_lists) {
        for (const std::uint64_t key : list.view<std::uint64_t>()) {
          EXPECT_EQ(request.to.index, server_of_shard(shard_of(key), 2));
          ++times[key];
        }
      }
    }
    EXPECT_EQ(times.size(), keys.size());
    return times;
  }

  /// Runs everything that is under way, and returns the rows that Workers got, by rank.
  std::vector<key_values> settle() {
    deliver(context->take<message::get_rows>());
    deliver(context->take<message::update_rows>());
    for (std::uint32_t number = 0; number < 2; ++number) {
      server_contexts[number].run_all();
      for (const auto& reply : server_contexts[number].take<message::row_values>())
        logic->on(server_at{number}, static_cast<const message::row_values&>(reply));
    }
    context->run_all();
    std::vector<key_values> got;
    for (const auto& reply : context->take<message::pulled_rows>()) {
      const auto keys = pulled.at(reply.to.index).keys();
      got.emplace_back();
      needs_counts = reply.needs_counts;
      for (std::size_t slot = 0; slot < keys.size(); ++slot)
        got.back()[keys[slot]] = floats_of(reply.rows.at(0)).at(slot);
    }
    return got;
  }

  scratch_folder folder;
  training_setup setup;
  named_executor compute_thread;
  std::shared_ptr<stub> logic;
  std::optional<fake_context> context;
  std::deque<server> servers;
  std::deque<fake_context> server_contexts;
  std::vector<batch_keys> pulled = std::vector(3, batch_keys(2));
  /// As the last rows said.
  bool needs_counts = true;
};

TEST_F(sparse_rows, a_node_asks_a_remote_server_for_each_key_once) {
  start();
  for (const auto& [key, times] : times_asked())
    EXPECT_EQ(times, key < 10 && server_of_shard(shard_of(key), 2) == 0 ? 2 : 1) << key;
  EXPECT_EQ(wait_of(*logic), "step 0: no rows from server 0, server 1");
}

TEST_F(sparse_rows, a_node_merges_no_keys_for_servers_that_share_its_memory) {
  start({}, 1 << 20);
  for (const auto& [key, times] : times_asked())
    EXPECT_EQ(times, key < 10 ? 2 : 1) << key;
}

TEST_F(sparse_rows, each_worker_gets_its_own_rows_from_merged_lists_and_from_others) {
  start();
  std::vector<key_values> expected(3);
  for (std::uint64_t step = 0; step < 2; ++step) {
    for (std::uint32_t rank = 0; rank < 3; ++rank) {
      std::vector<std::uint64_t> keys;
      for (std::uint64_t key = 0; key < 1000; key += rank + 1) {
        keys.push_back(key);
        const std::uint64_t pushes = 1 + (key % 2 == 0 ? 1 : 0) + (key % 3 == 0 ? 1 : 0);
        expected[rank][key] = -static_cast<float>(step * pushes * key);
      }
      pull(rank, step, keys);
    }
    EXPECT_EQ(settle(), expected);
    key_values gradients;
    for (std::uint64_t key = 0; key < 1000; ++key)
      gradients[key] = static_cast<float>(key);
    for (std::uint32_t rank = 0; rank < 3; ++rank)
      push(rank, step, gradients);
  }
}

TEST_F(sparse_rows, the_load_is_sampled_unmerged_until_the_barrier_has_seen_enough) {
  start();
  pull(0, 0, {1, 2, 2, 3});
  pull(1, 0, {});
  pull(2, 0, {});
  const sparse_load load = context->take<message::load_sample>().at(0).load;
  EXPECT_EQ(load.bytes_by_server.at(0) + load.bytes_by_server.at(1), 4 * 12);
  EXPECT_EQ(load.heaviest.at(0).key, 2);

  logic->on(the_barrier, message::sampled_enough{});
  pull(0, 1, {1});
  EXPECT_THAT(context->take<message::load_sample>(), IsEmpty());
}

TEST_F(sparse_rows, a_sample_names_the_heaviest_of_many_keys) {
  start();
  std::vector<std::uint64_t> keys(1000);
  std::iota(keys.begin(), keys.end(), 0);
  for (std::uint64_t heavy = 1; heavy <= heavy_keys_sampled; ++heavy)
    keys.insert(keys.end(), heavy, 30 * heavy);
  pull(0, 0, keys);
  const sparse_load load = context->take_one<message::load_sample>().load;
  ASSERT_EQ(load.heaviest.size(), heavy_keys_sampled);
  for (std::size_t place = 0; place < heavy_keys_sampled; ++place)
    EXPECT_EQ(load.heaviest[place].key, 30 * (heavy_keys_sampled - place));
}

TEST_F(sparse_rows, workers_stop_counting_once_the_balance_check_is_over) {
  start();
  pull_all(0, {1});
  settle();
  EXPECT_TRUE(needs_counts);
  logic->on(the_barrier, message::sampled_enough{});
  for (std::uint64_t step = 0; step < 3; ++step) {
    for (std::uint32_t rank = 0; rank < 3; ++rank)
      push(rank, step, {{1, 1}});
    pull_all(step + 1, {1});
    EXPECT_THAT(settle(), AllOf(testing::SizeIs(3), Each(key_values{{1, -3.0F * (step + 1)}})));
    EXPECT_FALSE(needs_counts);
  }
}

TEST_F(sparse_rows, shares_add_in_rank_order_count_once_and_hold_back_the_next_read) {
  start();
  pull(0, 0, {1, 2});
  pull(1, 0, {1, 3});
  pull(2, 0, {4, 1});
  ASSERT_EQ(settle().size(), 3);
  push(2, 0, {{1, 1}, {4, 4}});
  push(2, 0, {{1, 1}, {4, 4}});
  push(1, 0, {{1, -1e30F}, {3, 3}});
  EXPECT_THAT(context->take<message::update_rows>(), IsEmpty());
  push(0, 0, {{1, 1e30F}, {2, 2}});
  const auto sent = context->take<message::update_rows>();
  ASSERT_THAT(receivers(sent), ElementsAre(0, 1));
  for (const std::uint32_t rank : {2, 2, 1})
    deliver(only_of(sent, rank));
  pull(0, 1, {4, 9});
  pull(1, 1, {1, 2, 3, 4});
  pull(2, 1, {});
  EXPECT_THAT(settle(), IsEmpty());
  deliver(only_of(sent, 0));
  EXPECT_THAT(settle(), ElementsAre(key_values{{4, -4}, {9, 0}},
                                    key_values{{1, -1}, {2, -2}, {3, -3}, {4, -4}}, key_values{}));
}

TEST_F(sparse_rows, a_pour_awaits_the_shares_that_it_names_even_if_empty) {
  start();
  pull_all(0, {});
  settle();
  servers[0].on(the_barrier, message::pour{0, 2});
  for (std::uint32_t rank = 0; rank < 3; ++rank)
    push(rank, 0, {});
  const auto sent = context->take<message::update_rows>();
  deliver(only_of(sent, 1));
  settle();
  EXPECT_EQ(wait_of(servers[0]), "step 0: no gradient from worker 0, worker 2");
  EXPECT_THAT(server_contexts[0].take<message::poured>(), IsEmpty());
  deliver(only_of(sent, 2));
  settle();
  EXPECT_EQ(server_contexts[0].take_one<message::poured>().step, 0);
}

TEST_F(sparse_rows, admission_counts_occurrences_over_all_workers) {
  start({R"(model.layers[0].admit={"count": 4})"});
  logic->on(the_barrier, message::sampled_enough{});
  pull(0, 0, {1, 1, 2});
  pull(1, 0, {1, 2});
  pull(2, 0, {1, 2});
  settle();
  for (std::uint32_t rank = 0; rank < 3; ++rank)
    push(rank, 0, {{1, 1}, {2, 1}});
  pull_all(1, {1, 2});
  EXPECT_THAT(settle(), AllOf(testing::SizeIs(3), Each(key_values{{1, -3}, {2, 0}})));
  EXPECT_TRUE(needs_counts);
}

TEST_F(sparse_rows, a_share_without_the_counts_that_admission_needs_is_refused) {
  start({R"(model.layers[0].admit={"count": 4})"});
  const std::vector<std::uint64_t> keys{1};
  const message::update_rows uncounted{
      0, 0, {{2, setup.pool->copy_of<std::uint64_t>(keys), {}, {filled(setup, 1, 0)}}}};
  EXPECT_THAT(error_from([&] { servers[0].on(stub_at{0}, uncounted); }, error_kind::failure),
              HasSubstr("rank 2 does not match its 1 keys"));
}

TEST_F(sparse_rows, a_gradient_that_is_not_finite_names_the_step_layer_and_key) {
  start();
  pull_all(0, {77});
  settle();
  for (std::uint32_t rank = 0; rank < 3; ++rank)
    push(rank, 0, {{77, std::numeric_limits<float>::max()}});
  EXPECT_THAT(error_from([&] { settle(); }, error_kind::failure),
              HasSubstr("step 0: the gradient or update of layer wide (key 77) is not finite"));
}

}  // namespace
}  // namespace troupe::internal
