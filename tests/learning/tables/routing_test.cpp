// Which Server a key goes to, and the check on how evenly they go.

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "learning/tables/balance_check.hpp"
#include "learning/tables/distinct_keys.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Optional;

TEST(shards, are_each_dealt_to_exactly_one_server) {
  for (const std::uint32_t servers : {1U, 2U, 7U, table_shards, 4096U}) {
    std::uint32_t shard = 0;
    for (std::uint32_t server = 0; server < servers; ++server) {
      const range own = shards_of_server(server, servers);
      ASSERT_EQ(own.first, shard);
      for (; shard < own.end(); ++shard)
        ASSERT_EQ(server_of_shard(shard, servers), server);
    }
    EXPECT_EQ(shard, table_shards);
  }
}

TEST(key_numbering, goes_by_first_appearance_however_far_it_must_grow) {
  key_numbering numbering;
  for (const std::uint64_t stride : {1ULL, 1ULL << 50U, 0x9E3779B97F4A7C15ULL}) {
    numbering.reset(0);
    std::map<std::uint64_t, std::uint32_t> expected;
    for (const std::size_t count : {0, 3, 5000, 700}) {
      std::vector<std::uint64_t> keys;
      for (std::size_t index = 0; index < count; ++index)
        keys.push_back(mix_key(index * count) % 3000 * stride);
      std::vector<std::uint32_t> numbers(count);
      numbering.number_more(keys, numbers);
      for (std::size_t index = 0; index < count; ++index)
        ASSERT_EQ(numbers[index], expected.try_emplace(keys[index], expected.size()).first->second);
    }
    ASSERT_EQ(numbering.keys().size(), expected.size());
    for (const auto& [key, number] : expected) {
      ASSERT_EQ(numbering.keys()[number], key);
      ASSERT_EQ(numbering.number_of(key), number);
    }
  }
}

TEST(batch_keys, spreads_multiples_of_1024_within_5_percent) {
  std::vector<key_entry> entries;
  for (std::uint64_t index = 0; index < 20'000; ++index)
    entries.push_back({index * 1024});
  for (const std::uint32_t servers : {2U, 3U, 4U}) {
    batch_keys keys(servers);
    keys.index(entries);
    const double mean = 20'000.0 / servers;
    std::uint32_t first = 0;
    for (const std::uint32_t end : keys.ends())
      EXPECT_NEAR(end - std::exchange(first, end), mean, 0.05 * mean) << servers << " servers";
  }
}

TEST(batch_keys, lists_each_key_once_under_its_server_with_its_count) {
  batch_keys keys(3);
  for (const std::uint64_t count : {500U, 0U, 1U, 90U}) {
    std::vector<key_entry> entries;
    std::multiset<std::uint64_t> all;
    for (std::uint64_t index = 0; index < count; ++index) {
      const std::uint64_t key = 0 - index * index % 61;
      entries.push_back({key, 1, static_cast<std::uint32_t>(key % 5)});
      all.insert(key);
    }
    keys.index(entries);
    ASSERT_EQ(keys.keys().size(), std::set(all.begin(), all.end()).size());
    ASSERT_EQ(keys.ends().back(), keys.keys().size());
    std::vector<std::uint32_t> occurrences(keys.keys().size(), 9);
    std::vector<std::uint32_t> fields(occurrences.size());
    keys.count(occurrences, fields);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      const std::uint32_t slot = keys.slots()[index];
      const std::uint64_t key = entries[index].key;
      EXPECT_EQ(keys.keys()[slot], key);
      EXPECT_EQ(occurrences[slot], all.count(key));
      EXPECT_EQ(fields[slot], entries[index].field);
      EXPECT_EQ(std::ranges::upper_bound(keys.ends(), slot) - keys.ends().begin(),
                server_of_shard(shard_of(key), 3));
    }
  }
}

TEST(balance, holds_each_server_to_the_degree_on_both_sides_of_the_mean) {
  const auto balanced = [](const std::vector<std::uint64_t>& bytes, double degree = 2) {
    return is_balanced(bytes, degree);
  };
  EXPECT_TRUE(balanced({75, 25}));
  EXPECT_TRUE(balanced({200, 50, 50}));
  EXPECT_FALSE(balanced({76, 24}));
  EXPECT_FALSE(balanced({1, 1, 0}));
  EXPECT_FALSE(balanced({201, 66, 67, 66}));
  EXPECT_TRUE(balanced({115, 95, 95, 95}, 1.15));
}

balance_check two_servers(balance_spec settings, std::uint64_t parts = 1) {
  return {settings, 2, parts,
          [](const heavy_key& key) { return fmt::format("field {}", key.field); }};
}

TEST(balance, passes_60_of_100_and_fails_61_and_skips_empty_batches) {
  for (const std::uint64_t unbalanced : {60U, 61U}) {
    balance_check check = two_servers({});
    for (std::uint64_t batch = 0; batch < 100; ++batch) {
      EXPECT_FALSE(check.add(2 * batch, {{0, 0}}));
      ASSERT_FALSE(check.has_verdict() || check.bad_verdict());
      check.add(2 * batch + 1, {{batch < unbalanced ? 76U : 24U, 24}});
    }
    EXPECT_FALSE(check.add(200, {{76, 24}}));
    EXPECT_TRUE(check.has_verdict());
    EXPECT_EQ(check.bad_verdict().has_value(), unbalanced == 61);
  }
}

TEST(balance, judges_whole_batches_and_shows_bytes_and_the_heaviest_keys) {
  balance_check check = two_servers({.batches = 2, .ratio = 0.4}, 2);
  EXPECT_FALSE(check.add(0, {{50, 0}, {{7, 0, 1, 40}}}));
  EXPECT_FALSE(check.add(1, {{60, 0}, {{9, 0, 2, 60}}}));
  EXPECT_EQ(check.add(0, {{0, 50}}), "step 0: sparse bytes by server [50, 50], balanced");
  EXPECT_EQ(check.add(1, {{40, 0}, {{7, 0, 1, 40}}}),
            "step 1: sparse bytes by server [100, 0], unbalanced");
  EXPECT_THAT(check.bad_verdict(),
              Optional(AllOf(HasSubstr("in 1 of 2 batches"), HasSubstr("server 0: 150 (75.0%)"),
                             HasSubstr("heaviest keys:\n    key 7 of field 1"),
                             HasSubstr("at least 80 (40.0%)\n    key 9 of field 2"))));
}

TEST(balance, keeps_a_key_that_is_heavy_only_in_the_long_run) {
  balance_check check = two_servers({.batches = 1200});
  for (std::uint64_t batch = 0; batch < 1200; ++batch) {
    sparse_load load{{100, 0}, {{7, 0, 1, 3}}};
    for (std::uint64_t other = 1; other < heavy_keys_sampled; ++other)
      load.heaviest.push_back({100 * (batch + 1) + other, 0, 2, 50});
    check.add(batch, load);
  }
  EXPECT_THAT(check.bad_verdict(), Optional(AllOf(HasSubstr("keys:\n    key 7 of field 1"),
                                                  HasSubstr("at least 3600 (3.0%)"))));
}

}  // namespace
}  // namespace troupe::internal
