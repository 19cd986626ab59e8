#include "learning/tables/table_sync.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <random>

#include "learning/tables/table_snapshot.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using synced_keys = std::vector<std::uint64_t>;

/// Rows of two values. Unless `layer` has an optimizer, a gradient is subtracted as it is.
sparse_table table_to_sync(const std::string& layer, float deviation = 0) {
  section rule = section::parse(R"({"type": "sgd", "lr": 1})");
  job_identity ignored;
  return {read_table_settings({"ids", 2, deviation, section::parse(layer)}, 7, make_optimizer(rule),
                              ignored),
          {0, table_shards}};
}

struct syncing_group {
  explicit syncing_group(std::uint32_t group, const std::string& layer = "{}", float deviation = 0)
      : number(group), working(table_to_sync(layer, deviation)) {}

  /// Each row gets `amount` added to its first value, and twice that to its second.
  void train(const synced_keys& keys, float amount, const step_factors& factors = {}) {
    std::vector<float> gradient;
    for (std::size_t index = 0; index < keys.size(); ++index)
      gradient.insert(gradient.end(), {-amount, -2 * amount});
    changes.note(working, keys);
    const std::vector<std::uint32_t> once(keys.size(), 1);
    at_fault = working.apply({working.last_update() + 1, keys, once, gradient, factors});
  }

  keyed_rows send(table_master& master, float scale = 1) {
    const keyed_rows sent = changes.take(working);
    return master.exchange(number, sent.keys, sent.values, scale, working.last_update());
  }

  void receive(const keyed_rows& reply) { changes.merge(working, reply.keys, reply.values); }
  void sync(table_master& master, float scale = 1) { receive(send(master, scale)); }
  std::vector<float> row(std::uint64_t key) const { return working.read_rows({&key, 1}).values; }

  std::uint32_t number;
  sparse_table working;
  table_changes changes{2};
  std::optional<std::uint64_t> at_fault;
};

TEST(table_sync, keeps_what_a_group_learns_while_it_waits_for_the_reply) {
  table_master master(table_to_sync("{}"), 2);
  syncing_group ours(0);
  syncing_group theirs(1);
  ours.train({5}, 10);
  ours.sync(master);
  theirs.train({5}, 10);
  theirs.sync(master);

  // Baseline 10, local 12, global 20, and local reaches 13 before the reply.
  ours.train({5}, 2);
  const keyed_rows reply = ours.send(master);
  ours.train({5}, 1);
  ours.receive(reply);
  EXPECT_THAT(reply.values, ElementsAre(22, 44));
  EXPECT_THAT(ours.row(5), ElementsAre(23, 46));
  EXPECT_THAT(ours.changes.take(ours.working).values, ElementsAre(1, 2));
}

TEST(table_sync, loses_no_update_under_delayed_messages) {
  for (const float scale : {1.0F, 0.25F}) {
    table_master master(table_to_sync("{}"), 3);
    std::array groups{syncing_group(0), syncing_group(1), syncing_group(2)};
    std::array<std::optional<keyed_rows>, 3> requests;
    std::array<std::optional<keyed_rows>, 3> replies;
    const auto move_on = [&](std::uint32_t which) {
      std::optional<keyed_rows>& request = requests.at(which);
      std::optional<keyed_rows>& reply = replies.at(which);
      if (reply) {
        groups.at(which).receive(*reply);
        reply.reset();
      } else if (request) {
        reply = master.exchange(which, request->keys, request->values, scale, 0);
        request.reset();
      } else {
        request = groups.at(which).changes.take(groups.at(which).working);
      }
    };
    std::map<std::uint64_t, float> sums;
    std::mt19937 random(1);
    for (int event = 0; event < 3000; ++event) {
      const auto which = static_cast<std::uint32_t>(random() % 3);
      if (random() % 3 == 0) {
        move_on(which);
        continue;
      }
      const synced_keys keys{random() % 5, 5 + random() % 400};
      const auto amount = static_cast<float>(1 + random() % 7);
      groups.at(which).train(keys, amount);
      for (const std::uint64_t key : keys)
        sums[key] += scale * amount;
    }
    for (std::uint32_t turn = 0; turn < 3 * 12; ++turn)
      move_on(turn % 3);
    for (const syncing_group& group : groups) {
      EXPECT_EQ(group.working.rows(), sums.size());
      for (const auto& [key, sum] : sums)
        ASSERT_THAT(group.row(key), ElementsAre(sum, 2 * sum)) << key;
    }
  }
}

TEST(table_sync, sends_changed_rows_only_and_none_before_admission) {
  const std::string layer = R"({"admit": {"count": 2}})";
  table_master master(table_to_sync(layer, 1), 2);
  syncing_group ours(0, layer, 1);
  syncing_group theirs(1, layer, 1);
  const std::vector<float> first = ours.row(5);
  for (syncing_group* group : {&ours, &theirs}) {
    group->train({5, 6}, 1);
    EXPECT_THAT(group->send(master).keys, IsEmpty());
  }
  ours.train({5}, 1);
  ours.sync(master, 0.5);
  theirs.sync(master);
  for (syncing_group* group : {&ours, &theirs}) {
    EXPECT_EQ(group->working.rows(), 1);
    EXPECT_NEAR(group->row(5)[0], first[0] + 0.5, 1e-6);
    EXPECT_THAT(group->send(master).keys, IsEmpty());
  }
  EXPECT_EQ(master.rows(), 1);
  EXPECT_THAT(theirs.working.snapshot()->take(shard_of(5)).waiting, IsEmpty());
}

TEST(table_sync, keeps_the_optimizer_state_of_each_group) {
  const std::string layer = R"({"optimizer": {"type": "sgd", "lr": 1, "momentum": 0.5}})";
  table_master master(table_to_sync(layer), 2);
  syncing_group ours(0, layer);
  syncing_group theirs(1, layer);
  ours.train({5}, 4);
  ours.sync(master);
  theirs.sync(master);
  ours.train({5}, 0);
  theirs.train({5}, 0);
  EXPECT_EQ(ours.row(5)[0], 6);
  EXPECT_EQ(theirs.row(5)[0], 4);
}

TEST(table_sync, takes_nothing_back_for_a_row_that_one_group_evicts) {
  const std::string layer = R"({"evict": {"idle_steps": 2}})";
  table_master master(table_to_sync(layer), 2);
  syncing_group slow(0, layer);
  syncing_group fast(1, layer);
  slow.train({5, 6}, 10);
  slow.sync(master);
  fast.sync(master);
  fast.train({5, 6}, 1);
  for (int step = 0; step < 5; ++step)
    fast.train({}, 0);
  fast.train({5}, 3);
  fast.sync(master);
  EXPECT_EQ(fast.row(5)[0], 13);
  EXPECT_EQ(fast.working.rows(), 1);

  slow.train({6}, 1);
  slow.sync(master);
  EXPECT_EQ(slow.row(6)[0], 11);
  for (int step = 0; step < 9; ++step) {
    for (syncing_group* group : {&slow, &fast}) {
      group->train({}, 0);
      group->sync(master);
    }
  }
  EXPECT_EQ(master.rows() + slow.working.rows() + fast.working.rows(), 0);
}

TEST(table_sync, keeps_the_master_and_the_groups_within_the_cap) {
  // Two rows of 32 bytes in each shard.
  const std::string layer = R"({"evict": {"memory": 15360}})";
  table_master master(table_to_sync(layer), 3);
  std::array groups{syncing_group(0, layer), syncing_group(1, layer), syncing_group(2, layer)};
  synced_keys keys(300);
  for (std::uint64_t round = 0; round < 20; ++round) {
    std::iota(keys.begin(), keys.end(), round * keys.size());
    syncing_group& group = groups.at(round % 2);
    group.train(keys, 1);
    group.sync(master);
    EXPECT_LE(group.working.rows(), 2 * table_shards);
    EXPECT_LE(master.rows(), 2 * table_shards);
  }
  EXPECT_EQ(groups[2].send(master).keys.size(), 2 * table_shards);
}

TEST(table_sync, leaves_live_snapshots_as_they_were) {
  const std::string layer = R"({"admit": {"count": 2}, "evict": {"idle_steps": 3}})";
  const auto content = [](table_snapshot& snapshot) {
    std::vector<float> words;
    for (std::size_t shard = 0; shard < table_shards; ++shard) {
      const shard_records& taken = snapshot.take(shard);
      words.insert(words.end(), taken.rows.begin(), taken.rows.end());
      words.insert(words.end(), taken.waiting.begin(), taken.waiting.end());
    }
    return words;
  };
  syncing_group group(0, layer);
  group.train({1, 2}, 1);
  group.train({1, 2, 3}, 1);
  std::vector<std::pair<std::shared_ptr<table_snapshot>, std::vector<float>>> held;
  for (std::uint64_t round = 0; round < 12; ++round) {
    held.emplace_back(group.working.snapshot(), content(*group.working.snapshot()));
    // A row, a waiting key and an unknown one, with an update after every other reply.
    group.receive({{1, 3, 10 + round}, std::vector(6, static_cast<float>(round))});
    if (round % 2 == 1)
      group.train({1, 11 + round}, 1);
  }
  for (const auto& [snapshot, expected] : held)
    EXPECT_EQ(content(*snapshot), expected);
}

TEST(table_update, follows_the_schedule_and_clipping) {
  syncing_group group(0);
  group.train({5}, 8, {.rate_scale = 0.25, .gradient_scale = 0.5, .gradient_limit = 6});
  EXPECT_THAT(group.row(5), ElementsAre(1, 1.5));
  EXPECT_FALSE(group.at_fault);
  group.train({5}, std::numeric_limits<float>::infinity(), {.gradient_limit = 6});
  EXPECT_EQ(group.at_fault, 5);
}

}  // namespace
}  // namespace troupe::internal
