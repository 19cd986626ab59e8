#include "learning/tables/sparse_table.hpp"

#include <malloc.h>

#include <cmath>
#include <numeric>
#include <random>

#include "tests/learning/tables/plain_table.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

/// Few shards hold all keys, so that their chunks and indices grow and shrink.
void expect_as_plain_table(const table_settings& settings, std::size_t most_keys) {
  constexpr range shards{100, 2};
  key_list keys = keys_in(shards, 3 * most_keys);
  std::mt19937_64 random(1);
  plain_table plain{settings};
  sparse_table whole(settings, shards);
  sparse_table part(settings, {shards.first, 1});
  std::vector<std::pair<std::shared_ptr<table_snapshot>, entries>> snapshots;
  for (std::uint64_t number = 1; number <= 24; ++number) {
    std::shuffle(keys.begin(), keys.end(), random);
    key_list some(keys.data(), keys.data() + random() % (number % 12 < 7 ? most_keys : 3));
    for (const pull_kind kind : {pull_kind::training, pull_kind::evaluation})
      ASSERT_EQ(pulled(whole, some, settings.dim, kind), plain.pull(some, kind)) << number;
    const step next = step_of(number, some, settings.dim);
    plain.apply(next);
    ASSERT_FALSE(whole.apply(next.update()));
    std::erase_if(some, [&](std::uint64_t key) { return shard_of(key) != shards.first; });
    std::sort(some.begin(), some.end());
    part.apply(step_of(number, some, settings.dim).update());
    if (number % 3 == 0)
      snapshots.emplace_back(whole.snapshot(), plain.held);
    whole.snapshot();
  }
  EXPECT_EQ(whole.rows(), std::ranges::count_if(plain.held, [](const auto& each) {
              return !each.second.body.empty();
            }));
  whole = sparse_table(settings, {});
  for (const auto& taken : snapshots)
    EXPECT_TRUE(entries_of(taken.first) == taken.second);
  std::erase_if(plain.held, [&](const auto& each) { return shard_of(each.first) != shards.first; });
  EXPECT_FALSE(plain.held.empty());
  EXPECT_TRUE(entries_of(part.snapshot()) == plain.held);
}

TEST(sparse_table, and_its_snapshots_agree_with_a_plain_map) {
  const std::vector<std::tuple<std::uint32_t, std::size_t, std::string>> cases{
      {1, 300, "{}"},
      {1, 2000, R"({"evict": {"idle_steps": 3}, "admit": {"count": 2}})"},
      {3, 600, R"({"optimizer": {"type": "adam"}, "evict": {"memory": "5MB"}})"},
      {40, 300, R"({"optimizer": {"type": "adagrad", "initial_accumulator_value": 0.1},
                    "admit": {"count": 3}, "evict": {"idle_steps": 6, "memory": "4MB"}})"},
      {2, 50, R"({"optimizer": {"type": "ftrl", "l1": 0.1}, "evict": {"memory": 11520}})"},
      {2500, 8, R"({"evict": {"idle_steps": 7}})"},
  };
  for (const auto& [dim, most_keys, layer] : cases) {
    SCOPED_TRACE(layer);
    expect_as_plain_table(settings_of(dim, layer), most_keys);
  }
}

TEST(sparse_table, admits_by_a_new_draw_in_each_update) {
  const table_settings settings = settings_of(1, R"({"admit": {"probability": 0.1}})");
  key_list keys = keys_in(all_shards, 10'000);
  sparse_table table(settings, all_shards);
  sparse_table reversed(settings, all_shards);
  EXPECT_THAT(pulled(table, {1, 2}, 1, pull_kind::training), ElementsAre(0, 0));
  for (const std::uint64_t number : {1, 2}) {
    table.apply(step_of(number, keys, 1).update());
    reversed.apply(step_of(number, {keys.rbegin(), keys.rend()}, 1).update());
    EXPECT_NEAR(table.rows(), number == 1 ? 1000 : 1900, 130);
  }
  EXPECT_TRUE(entries_of(table.snapshot()) == entries_of(reversed.snapshot()));
}

TEST(sparse_table, names_the_smallest_key_that_is_not_finite) {
  for (const char* layer : {"{}", R"({"admit": {"count": 9}})"}) {
    key_list keys(500);
    std::iota(keys.rbegin(), keys.rend(), 0);
    step next = step_of(1, keys, 2);
    next.gradient[2 * 10] = next.gradient[2 * 400 + 1] = infinite;
    EXPECT_EQ(sparse_table(settings_of(2, layer), all_shards).apply(next.update()), 99U);
  }
  sparse_table table(settings_of(1, R"({"optimizer": {"type": "adagrad"}})"), all_shards);
  EXPECT_EQ(table.apply(step{1, {4, 5}, {1, 1}, {1, 1e30F}}.update()), 5U);
}

TEST(sparse_table, refuses_what_it_cannot_hold) {
  sparse_table table(settings_of(1, "{}"), {shard_of(1), 1});
  table.apply(step_of(5, {1}, 1).update());
  const auto refusal = [&](const step& next) {
    return error_from([&] { table.apply(next.update()); }, error_kind::failure);
  };
  EXPECT_THAT(refusal(step_of(5, {1}, 1)), HasSubstr("update 5 came after 5"));
  EXPECT_THAT(refusal(step_of(most_table_updates + 1, {1}, 1)), HasSubstr("limit"));
  EXPECT_THAT(refusal(step_of(6, {1}, 2)), HasSubstr("differ in number"));
  EXPECT_THAT(refusal(step_of(6, {2}, 1)), HasSubstr("without its shard"));
}

TEST(sparse_table, stays_small_with_few_keys_and_levels_off_under_a_cap) {
  const auto allocated = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  if (allocated() == 0)
    GTEST_SKIP() << "a sanitizer has replaced malloc";
  const std::size_t before = allocated();
  sparse_table table(settings_of(1, R"({"evict": {"memory": 26880000}})"), all_shards);
  const auto held = [&] { return allocated() - before + table.memory_bytes(); };
  table.apply(step_of(1, keys_in(all_shards, 300), 1).update());
  EXPECT_LT(held(), 200'000U);
  for (std::uint64_t number = 2; number <= 300; ++number) {
    key_list keys(8000);
    std::iota(keys.begin(), keys.end(), number << 32U);
    table.apply(step_of(number, std::move(keys), 1).update());
  }
  EXPECT_EQ(table.rows(), 960'000U);
  EXPECT_LT(held(), 960'000 * (1.3 * 4 + 32));
}

TEST(first_values, are_normal_and_depend_on_seed_table_and_key) {
  table_settings settings = settings_of(5, "{}");
  const key_list keys = keys_in(all_shards, 20'000);
  const auto written = [&] {
    std::vector<float> values(keys.size() * 5);
    first_values(settings).write(keys, values.data());
    return values;
  };
  const std::vector<float> values = written();
  const auto count = static_cast<double>(values.size());
  for (const double bound : {-3.0, -2.0, -1.0, -0.3, 0.0, 0.5, 1.5, 2.5}) {
    const double share = std::erfc(-bound / std::sqrt(2)) / 2;
    EXPECT_NEAR(std::ranges::count_if(values, [&](float value) { return value < 0.25 * bound; }),
                count * share, 4 * std::sqrt(count * share * (1 - share)));
  }
  for (const int lag : {1, 5}) {
    const double products =
        std::inner_product(values.begin() + lag, values.end(), values.begin(), 0.0);
    EXPECT_NEAR(products / count / 0.0625, 0, 0.015);
  }
  // Models depend on these bits.
  EXPECT_THAT(std::vector(values.begin(), values.begin() + 2),
              ElementsAre(-0x1.6cee3p-3F, 0x1.612056p-3F));
  settings.seed = 8;
  EXPECT_NE(written(), values);
  settings = settings_of(5, "{}");
  settings.name = "other";
  EXPECT_NE(written(), values);
}

TEST(table_settings, enter_the_identity_only_where_they_matter) {
  job_identity identity;
  settings_of(1, R"({"admit": {"count": 1}})", &identity);
  settings_of(1, R"({"admit": {"probability": 1}})", &identity);
  EXPECT_TRUE(identity.empty());
  settings_of(1, R"({"optimizer": {"type": "ftrl"}, "admit": {"probability": 0.1},
                     "evict": {"idle_steps": 9, "memory": "1MB"}})",
              &identity);
  settings_of(1, R"({"admit": {"count": 3}})", &identity);
  EXPECT_THAT(identity, ElementsAre(Pair("admit.count of layer ids", "3"),
                                    Pair("admit.probability of layer ids", "0.1"),
                                    Pair("evict.idle_steps of layer ids", "9"),
                                    Pair("evict.memory of layer ids", "1048576"),
                                    Pair("optimizer of layer ids", HasSubstr("ftrl"))));
}

TEST(table_settings, are_refused_with_their_path) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"admit": {"count": 0}})", "layer.admit.count"},
      {R"({"admit": {"probability": 1.5}})", "layer.admit.probability"},
      {R"({"admit": {"count": 2, "probability": 0.5}})", "layer.admit: has both"},
      {R"({"admit": {"cuont": 2}})", "layer.admit.cuont"},
      {R"({"evict": {"idle": 2}})", "layer.evict.idle"},
      {R"({"evict": {"idle_steps": 0}})", "layer.evict.idle_steps"},
      {R"({"evict": {"memory": 6719}})", "give at least 6720"},
      {R"({"optimizer": {"type": "ftrl", "l3": 1}})", "layer.optimizer.l3"},
  };
  for (const auto& tried : cases)
    EXPECT_THAT(error_from([&] { settings_of(1, tried.first); }), HasSubstr(tried.second));
}

}  // namespace
}  // namespace troupe::internal
