#include "learning/tables/found_rows.hpp"

#include <numeric>
#include <random>

#include "tests/learning/tables/plain_table.hpp"

namespace troupe::internal {
namespace {

/// Few shards hold all keys, so that buckets fill and first chunks move.
constexpr range two_shards{0, 2};

/// A table that is pulled and updated through one `found_rows`, beside the rules that it follows.
struct searched_table {
  searched_table(std::uint32_t dim, const std::string& layer)
      : plain{settings_of(dim, layer)}, table(plain.settings, two_shards), found(table.shards()) {}

  /// Reads the last of `keys` first.
  void expect_to_read(const key_list& keys) {
    std::vector<std::uint32_t> places(keys.size());
    std::iota(places.rbegin(), places.rend(), 0);
    std::vector<float> values(keys.size() * plain.settings.dim, infinite);
    found.read(keys, places, reads_first_values(plain.settings, pull_kind::training), values);
    EXPECT_EQ(values, plain.pull({keys.rbegin(), keys.rend()}, pull_kind::training));
  }

  /// The first `absent` keys did not occur.
  void update(std::uint64_t number, const key_list& keys, std::size_t absent) {
    step next = step_of(number, keys, plain.settings.dim);
    std::fill_n(next.occurrences.begin(), absent, 0);
    table_update change = next.update();
    change.found = &found;
    EXPECT_FALSE(table.apply(change));
    found.clear();
    plain.apply(
        step_of(number, {keys.data() + absent, keys.data() + keys.size()}, plain.settings.dim));
  }

  plain_table plain;
  sparse_table table;
  found_rows found;
};

TEST(found_rows, serve_several_pulls_and_the_update_whatever_their_guide_holds) {
  for (const char* layer : {"{}", R"({"optimizer": {"type": "adam"}})",
                            R"({"admit": {"count": 3}})", R"({"evict": {"idle_steps": 2}})"}) {
    SCOPED_TRACE(layer);
    searched_table guide(1, "{}");
    searched_table guided(15, layer);
    key_list all = keys_in(two_shards, 1500);
    std::mt19937_64 random(1);
    for (std::uint64_t number = 1; number <= 10; ++number) {
      std::shuffle(all.begin(), all.end(), random);
      for (const std::size_t count : {0, 7, 200}) {
        const key_list pulled_so_far(all.data(), all.data() + count);
        guide.found.find(pulled_so_far);
        guided.found.find(pulled_so_far, &guide.found);
        guide.expect_to_read(pulled_so_far);
        guided.expect_to_read(pulled_so_far);
      }
      // The update has keys that no pull had, and lacks some that one did.
      const key_list keys(all.data(), all.data() + 400);
      guide.update(number, keys, 5);
      guided.update(number, keys, 5);
    }
    EXPECT_TRUE(entries_of(guide.table.snapshot()) == guide.plain.held);
    EXPECT_TRUE(entries_of(guided.table.snapshot()) == guided.plain.held);
  }
}

TEST(found_rows, do_not_trust_a_guide_with_as_many_rows_in_other_places) {
  searched_table guide(1, "{}");
  searched_table guided(2, "{}");
  const key_list keys = keys_in(two_shards, 600);
  guide.update(1, {keys.begin(), keys.begin() + 400}, 0);
  guided.update(1, {keys.rbegin(), keys.rbegin() + 400}, 0);
  guide.found.find(keys);
  guided.found.find(keys, &guide.found);
  guided.expect_to_read(keys);
}

TEST(found_rows, look_again_once_a_sync_or_an_eviction_has_changed_the_table) {
  searched_table held(1, R"({"evict": {"idle_steps": 2}})");
  const key_list keys = keys_in(two_shards, 2);
  const auto rows_found = [&] {
    held.found.find(keys);
    return std::pair{held.found.has_row(0), held.found.has_row(1)};
  };
  held.update(1, {keys[0]}, 0);
  EXPECT_EQ(rows_found(), std::pair(true, false));
  held.table.write_rows({&keys[1], 1}, std::array{5.0F}, 2);
  EXPECT_EQ(rows_found(), std::pair(true, true));
  held.table.evict(3);
  EXPECT_EQ(rows_found(), std::pair(false, true));
}

}  // namespace
}  // namespace troupe::internal
