#include "learning/storage/table_export.hpp"

#include <atomic>
#include <cstring>
#include <numeric>

#include "learning/tables/record_store.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// A checkpoint of one table, written as the format says. A row's values follow from its key.
class exported_table : public testing::Test {
 protected:
  static float value_for(std::uint64_t key, std::size_t column) {
    return static_cast<float>(key % 1000 + column);
  }

  checkpoint saved_with(const std::vector<std::uint64_t>& ascending, std::uint32_t dim) const {
    const std::size_t words = table_words::row_words(dim, state.size());
    std::vector<std::vector<float>> shards(table_shards);
    for (const std::uint64_t key : ascending) {
      std::vector<float>& shard = shards[shard_of(key)];
      shard.resize(shard.size() + words, -1);
      float* const row = &shard[shard.size() - words];
      std::memcpy(row, &key, sizeof key);
      for (std::size_t column = 0; column < dim; ++column)
        row[table_words::head_words + column] = value_for(key, column);
    }
    table_record table{"ids", dim, state};
    file_writer out(folder_ / "shard");
    for (const std::vector<float>& shard : shards) {
      out.write(std::as_bytes(std::span{shard}));
      table.rows.push_back(shard.size() / words);
      table.waiting.push_back(0);
    }
    write_manifest(folder_.path(), {.shards = {{.file = "shard", .tables = {table}}}});
    return checkpoint(folder_.path());
  }

  void expect_exported(std::vector<std::uint64_t> keys, std::uint32_t dim) const {
    std::ranges::sort(keys);
    std::vector<float> values;
    for (const std::uint64_t key : keys) {
      for (std::size_t column = 0; column < dim; ++column)
        values.push_back(value_for(key, column));
    }
    const checkpoint saved = saved_with(keys, dim);
    for (const std::size_t threads : {1, 3}) {
      std::vector<std::uint64_t> found_keys(keys.size());
      std::vector<float> found_values(values.size());
      std::atomic<std::size_t> count = 0;
      export_rows(saved, "ids", threads, [&](std::size_t first, auto run, auto run_values) {
        ASSERT_LE(first + run.size(), keys.size());
        EXPECT_LE(run_values.size_bytes(), 2U << 20U);
        std::ranges::copy(run, &found_keys[first]);
        std::ranges::copy(run_values, &found_values[first * dim]);
        count += run.size();
      });
      EXPECT_EQ(count, keys.size());
      EXPECT_TRUE(found_keys == keys && found_values == values) << threads << " threads";
    }
  }

  static std::vector<std::uint64_t> indexes(std::size_t count) {
    std::vector<std::uint64_t> keys(count);
    std::iota(keys.begin(), keys.end(), 0);
    return keys;
  }

  std::vector<std::string> state{"sum"};

 private:
  scratch_folder folder_;
};

TEST_F(exported_table, has_every_row_in_order_on_any_threads) {
  expect_exported({}, 2);
  expect_exported({~std::uint64_t{0}}, 2);
  expect_exported(indexes(30'000), 1);
  std::vector<std::uint64_t> hashes = indexes(20'000);
  std::ranges::transform(hashes, hashes.begin(), mix_key);
  expect_exported(hashes, 50);
}

TEST_F(exported_table, may_have_rows_wider_than_a_buffer_or_all_in_one_shard) {
  expect_exported(indexes(40), 5000);
  std::vector<std::uint64_t> keys = indexes(100'000);
  std::erase_if(keys, [](std::uint64_t key) { return shard_of(key) != 7; });
  expect_exported(keys, 20);
}

TEST_F(exported_table, is_read_through_buffers_if_it_is_large) {
  // Most of each record is the optimizer's state.
  state.resize(420, "part");
  expect_exported(indexes(41'000), 1);
}

TEST_F(exported_table, passes_on_the_failure_of_another_thread) {
  const checkpoint saved = saved_with(indexes(1000), 1);
  const row_sink fail_at_start = [](std::size_t first, auto, auto) {
    if (first == 0)
      throw failure("the disk is full");
  };
  EXPECT_EQ(error_from([&] { export_rows(saved, "ids", 2, fail_at_start); }, error_kind::failure),
            "the disk is full");
}

}  // namespace
}  // namespace troupe::internal
