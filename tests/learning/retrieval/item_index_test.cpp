#include "learning/retrieval/item_index.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "learning/retrieval/excluded_pairs.hpp"
#include "tests/learning/net/test_net.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t item_width = 9;

/// Small whole numbers, whose products are exact and often equal.
std::vector<float> coarse_vectors(std::size_t count, std::string_view name) {
  std::vector<float> values = noise(count * item_width, name);
  for (float& value : values)
    value = std::round(2 * value);
  return values;
}

bool is_each_third(std::size_t query, std::uint32_t item) {
  return (query + item) % 3 == 0;
}

std::vector<scored_item> best_by_sorting(std::span<const float> items, const float* vector,
                                         std::size_t query, std::size_t count) {
  std::vector<scored_item> all;
  for (std::uint32_t item = 0; item < items.size() / item_width; ++item) {
    if (!is_each_third(query, item))
      all.push_back(
          {item, std::inner_product(vector, vector + item_width, &items[item * item_width], 0.0F)});
  }
  std::ranges::stable_sort(all, std::greater{}, &scored_item::score);
  all.resize(std::min(count, all.size()));
  return all;
}

TEST(item_index, finds_what_sorting_all_items_would) {
  const std::vector<float> queries = coarse_vectors(10, "queries");
  for (const std::size_t size : {0, 1, 512, 1100}) {
    const std::vector<float> items = coarse_vectors(size, "items");
    item_index index(item_width);
    for (std::size_t item = 0; item < size; ++item)
      index.add(item, "", std::span(items).subspan(item * item_width, item_width));
    for (const std::size_t count : {1, 20, 2000}) {
      const auto found = index.search(queries, count, is_each_third);
      ASSERT_EQ(found.size(), 10U);
      for (std::size_t query = 0; query < found.size(); ++query) {
        ASSERT_TRUE(found[query] ==
                    best_by_sorting(items, &queries[query * item_width], query, count))
            << count << " of " << size;
      }
    }
  }
}

TEST(item_index, keeps_the_first_of_a_key_and_refuses_a_score_that_overflows) {
  item_index index(1);
  EXPECT_TRUE(index.add(7, "first", std::vector{1e30F}));
  EXPECT_FALSE(index.add(7, "second", std::vector{2.0F}));
  EXPECT_EQ(index.id_of(index.find(7).value()), "first");
  EXPECT_FALSE(index.find(8));
  EXPECT_THAT(error_from([&] { index.search(std::vector{1e30F}, 1); }),
              testing::HasSubstr("not finite"));
}

TEST(excluded_pairs, know_a_query_in_any_spelling_and_none_by_a_blank) {
  excluded_pairs pairs;
  for (const std::string_view query : {"7.0", " 7", "NA", " "})
    pairs.add(query, 3);
  EXPECT_EQ(pairs.size(), 2U);
  EXPECT_TRUE(pairs.contains(excluded_pairs::query_key("7"), 3));
  EXPECT_FALSE(pairs.contains(excluded_pairs::query_key("7"), 4));
  EXPECT_TRUE(pairs.contains(excluded_pairs::query_key("NA"), 3));
  EXPECT_FALSE(pairs.contains(excluded_pairs::query_key(""), 3));
}

}  // namespace
}  // namespace troupe::internal
