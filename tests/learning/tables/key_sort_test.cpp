#include "learning/tables/key_sort.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "learning/tables/shards.hpp"

namespace troupe::internal {
namespace {

TEST(key_sorter, orders_keys_of_any_pattern_and_keeps_each_with_its_record) {
  const std::vector<std::function<std::uint64_t(std::uint64_t)>> patterns{
      mix_key, [](std::uint64_t number) { return ~number; },
      [](std::uint64_t number) { return number == 7 ? ~std::uint64_t{0} : number; },
      [](std::uint64_t number) { return mix_key(number) >> (number % 64); },
      [](std::uint64_t number) { return (number % 3) << 62U; }};
  key_sorter sorter;
  for (const auto& key_of : patterns) {
    for (const std::size_t count : {0, 1, 2, 24, 25, 1000, 40'000, 30}) {
      const std::vector<float> words(count);
      std::vector<keyed_record> records;
      for (std::size_t number = 0; number < count; ++number)
        records.push_back({key_of(number), &words[number]});
      sorter.sort(records);
      EXPECT_TRUE(std::ranges::is_sorted(records, {}, &keyed_record::key)) << count;
      std::vector<bool> is_kept(count);
      for (const keyed_record& record : records) {
        const auto number = static_cast<std::size_t>(record.words - words.data());
        is_kept[number] = record.key == key_of(number);
      }
      EXPECT_EQ(std::ranges::count(is_kept, false), 0) << count;
    }
  }
}

}  // namespace
}  // namespace troupe::internal
