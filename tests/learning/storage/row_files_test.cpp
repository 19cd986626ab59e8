#include "learning/storage/row_files.hpp"

#include <fstream>
#include <set>

#include "learning/storage/table_export.hpp"
#include "learning/storage/table_storage.hpp"
#include "tests/learning/tables/plain_table.hpp"

namespace troupe::internal {
namespace {

/// Servers that checkpoint one table again and again. One folder has the files of the newest.
class table_in_row_files : public testing::Test {
 protected:
  struct table_server {
    sparse_table table;
    row_files files{0};
    std::vector<std::shared_ptr<table_snapshot>> pinned;
  };

  void begin(std::uint32_t dim, const std::string& layer, std::uint32_t count = 1) {
    plain.settings = settings_of(dim, layer);
    for (std::uint32_t server = 0; server < count; ++server)
      servers.push_back({sparse_table(plain.settings, shards_of_server(server, count))});
  }

  /// Each Server opens only the files that have its shards.
  void recover(std::uint32_t count) {
    servers.clear();
    for (std::uint32_t server = 0; server < count; ++server) {
      const range shards = shards_of_server(server, count);
      manifest part = read_manifest(folder.path());
      std::erase_if(part.shards, [&](auto& file) { return !file.has_table_shards(shards); });
      const checkpoint opened(folder.path(), part,
                              [&](auto& file) { return mapped_file(folder / file.file); });
      servers.push_back({load_table(opened, plain.settings, shards)});
      servers.back().files.go_on_from(part, shards);
    }
  }

  /// So many distinct keys of those below `among`, and more often the small ones.
  key_list draw(std::size_t count, std::uint32_t among) const {
    const random_stream chance(updates, "keys");
    std::set<std::uint64_t> keys;
    for (std::uint64_t index = 0; keys.size() < count; index += 2)
      keys.insert(chance.below(index, 1 + chance.below(index + 1, among)));
    return {keys.begin(), keys.end()};
  }

  static key_list first_keys(std::size_t count) { return keys_in(all_shards, count); }

  void train(const key_list& keys) {
    ++updates;
    for (table_server& server : servers) {
      key_list own = keys;
      const range shards = server.table.shards().numbers;
      std::erase_if(own, [&](auto key) { return overlap(shards, {shard_of(key), 1}).count == 0; });
      server.table.apply(step_of(updates, own, plain.settings.dim).update());
    }
  }

  void train_both(const key_list& keys) {
    train(keys);
    plain.apply(step_of(updates, keys, plain.settings.dim));
  }

  void pin() {
    for (table_server& server : servers)
      server.pinned.push_back(server.table.snapshot());
  }

  /// Writes the oldest that is pinned, and returns the size of its new row files.
  std::uint64_t write() {
    saved = {.where = {.step = saved.where.step + 1}};
    std::vector<shard_record> rows;
    for (std::uint32_t number = 0; number < servers.size(); ++number) {
      table_server& server = servers[number];
      auto tables = server.files.write(folder / row_file_name(saved.where.step, 1, number),
                                       saved.where.step, {server.pinned.front()});
      saved.shards.push_back(write_shard(folder / std::to_string(number), {}, {}, tables.small));
      std::ranges::copy(tables.large, std::back_inserter(saved.shards.back().tables));
      add_row_files(rows, std::move(tables.files));
      server.pinned.erase(server.pinned.begin());
    }
    std::uint64_t written = 0;
    stored_bytes = 0;
    for (const shard_record& file : rows) {
      written += file.step == saved.where.step ? file.bytes : 0;
      stored_bytes += file.bytes;
    }
    add_row_files(saved.shards, std::move(rows));
    return written;
  }

  std::uint64_t save() {
    pin();
    return write();
  }

  checkpoint committed() const {
    write_manifest(folder.path(), saved);
    return checkpoint(folder.path());
  }

  key_list exported_keys(const checkpoint& from, std::vector<float>& values) const {
    key_list keys(from.table_rows("ids"));
    values.resize(keys.size() * plain.settings.dim);
    export_rows(from, "ids", 2, [&](std::size_t first, auto run, auto run_values) {
      std::ranges::copy(run, &keys[first]);
      std::ranges::copy(run_values, &values[first * plain.settings.dim]);
    });
    return keys;
  }

  void expect_saved(const entries& expected) const {
    const checkpoint found = committed();
    found.verify();
    EXPECT_TRUE(entries_of(load_table(found, plain.settings, all_shards).snapshot()) == expected)
        << "checkpoint " << saved.where.step;
    key_list keys;
    std::vector<float> values;
    for (const auto& [key, held] : expected) {
      if (held.body.empty())
        continue;
      keys.push_back(key);
      values.insert(values.end(), held.body.begin(), held.body.begin() + plain.settings.dim);
    }
    std::vector<float> exported;
    EXPECT_TRUE(exported_keys(found, exported) == keys && exported == values);
  }

  /// Compares with the tables themselves, which ends their run of checkpoints.
  void expect_saved_as_held() {
    entries held;
    for (table_server& server : servers)
      add_entries(*server.table.snapshot(), held);
    expect_saved(held);
  }

  scratch_folder folder;
  plain_table plain;
  std::vector<table_server> servers;
  std::uint64_t updates = 0;
  manifest saved;
  std::uint64_t stored_bytes = 0;
};

class any_table_in_row_files : public table_in_row_files,
                               public testing::WithParamInterface<const char*> {};

TEST_P(any_table_in_row_files, is_as_it_was_at_each_snapshot_under_any_servers) {
  begin(2, GetParam(), 2);
  for (std::uint32_t round = 0; round < 8; ++round) {
    // Training goes on, and the next snapshot is taken, before one is written.
    train_both(draw(700, 5000));
    pin();
    const entries first = plain.held;
    train_both(draw(300, 5000));
    pin();
    const entries second = plain.held;
    train_both(draw(300, 5000));
    write();
    expect_saved(first);
    write();
    if (round % 3 == 2) {
      expect_saved(second);
      recover(1 + round % 4);
      plain.held = second;
      --updates;
    }
  }
  EXPECT_GT(saved.shards.size(), servers.size() + 2);
}

INSTANTIATE_TEST_SUITE_P(rules, any_table_in_row_files,
                         testing::Values(R"({"optimizer": {"type": "adagrad"}})",
                                         R"({"admit": {"count": 3}})",
                                         R"({"admit": {"count": 2}, "evict": {"idle_steps": 7}})",
                                         R"({"admit": {"count": 2}, "evict": {"memory": "60k"}})"));

TEST_F(table_in_row_files, keeps_what_a_sync_writes_between_two_updates) {
  // The cap is so low that rows of the latest update are evicted, and lesser keys then come.
  begin(1, R"({"evict": {"memory": "28k"}})");
  sparse_table& table = servers.front().table;
  for (int round = 0; round < 6; ++round) {
    if (round % 3 == 0)
      train(draw(1500, 9000));
    key_list keys = draw(400, 500 + 1000 * round);
    table.write_rows(keys, std::vector<float>(keys.size(), static_cast<float>(round)), updates);
    if (round % 2 == 0)
      table.evict(updates);
    save();
  }
  expect_saved_as_held();
}

TEST_F(table_in_row_files, costs_what_changed_and_nothing_if_nothing_did) {
  begin(5, "{}");
  constexpr std::uint64_t row_bytes = 32;
  train(first_keys(10'000));
  EXPECT_EQ(save(), 10'000 * row_bytes);
  train(first_keys(30));
  train(first_keys(50));
  EXPECT_EQ(save(), 50 * row_bytes);
  EXPECT_EQ(save(), 0U);
  EXPECT_FALSE(std::filesystem::exists(folder / row_file_name(3, 1, 0)));
  committed();
  recover(3);
  train(first_keys(20));
  EXPECT_EQ(save(), 20 * row_bytes);
  expect_saved_as_held();
}

TEST_F(table_in_row_files, stays_near_four_times_its_size_with_no_checkpoint_much_larger) {
  begin(5, "{}");
  train(first_keys(5000));
  const std::uint64_t table_bytes = save();
  for (int round = 0; round < 55; ++round) {
    key_list keys = draw(500, 5000);
    std::ranges::transform(keys, keys.begin(), [](auto key) { return key * 1024; });
    train(keys);
    ASSERT_LT(save(), table_bytes * 2 / 5);
    ASSERT_LT(stored_bytes, table_bytes * 11 / 2);
  }
  EXPECT_LT(stored_bytes, table_bytes * 9 / 2);
  expect_saved_as_held();
}

TEST_F(table_in_row_files, keeps_few_files_without_writing_unchanged_rows_again) {
  begin(5, "{}");
  train(first_keys(40'000));
  train({});
  const std::uint64_t table_bytes = save();
  std::uint64_t written = 0;
  for (int round = 0; round < 70; ++round) {
    key_list keys = draw(20, 300);
    std::ranges::transform(keys, keys.begin(), [](auto key) { return key * 1024; });
    train(keys);
    written += save();
    ASSERT_LE(saved.shards.size(), 50U);
  }
  EXPECT_LT(written, table_bytes / 10);
  expect_saved_as_held();
}

TEST_F(table_in_row_files, is_compacted_though_every_generation_is_short) {
  begin(5, "{}");
  train(first_keys(2000));
  const std::uint64_t table_bytes = save();
  for (int round = 0; round < 18; ++round) {
    committed();
    recover(1);
    train(first_keys(1200));
    save();
    ASSERT_LT(stored_bytes, table_bytes * 8);
  }
  expect_saved_as_held();
}

TEST_F(table_in_row_files, is_exported_in_several_parts) {
  begin(1000, R"({"optimizer": {"type": "adam"}})");
  train(first_keys(1200));
  save();
  train(draw(400, 1'000'000));
  save();
  ASSERT_GT(stored_bytes, 16U << 20U);
  expect_saved_as_held();
}

TEST_F(table_in_row_files, is_written_whole_while_it_is_small) {
  begin(5, R"({"evict": {"idle_steps": 2}})");
  servers.front().files = row_files(1000 * 32);
  for (const std::size_t count : {900, 1100, 10, 10}) {
    train(first_keys(count));
    save();
    const bool is_large = servers.front().table.rows() > 1000;
    EXPECT_EQ(saved.shards.back().is_row_file(), is_large);
    EXPECT_THAT(manifest_text(saved),
                testing::HasSubstr(is_large ? R"("format":3)" : R"("format":2)"));
  }
  expect_saved_as_held();
}

TEST_F(table_in_row_files, shows_damage_to_whoever_reads_an_earlier_file) {
  begin(5, "{}");
  train(first_keys(3000));
  save();
  train(first_keys(10));
  save();
  const std::filesystem::path base = folder / row_file_name(1, 1, 0);
  const auto modified = std::filesystem::last_write_time(base);
  std::fstream(base, std::ios::in | std::ios::out).seekp(20) << "oops";
  std::filesystem::last_write_time(base, modified);
  const checkpoint found = committed();
  EXPECT_NO_THROW(found.verify_altered());
  EXPECT_THROW(found.verify(), damaged_checkpoint);
  EXPECT_THROW(load_table(found, plain.settings, {0, 1}), damaged_checkpoint);
  EXPECT_NO_THROW(load_table(found, plain.settings, {1, table_shards - 1}));
  std::vector<float> values;
  EXPECT_THROW(exported_keys(found, values), damaged_checkpoint);

  std::filesystem::last_write_time(base, modified + std::chrono::seconds(1));
  EXPECT_THROW(found.verify_altered(), damaged_checkpoint);
  std::filesystem::resize_file(base, std::filesystem::file_size(base) - 1);
  EXPECT_THROW(committed(), damaged_checkpoint);
}

TEST_F(table_in_row_files, is_not_read_without_one_of_its_files) {
  begin(5, "{}");
  train(first_keys(3000));
  save();
  train(first_keys(10));
  save();
  saved.shards.pop_back();
  EXPECT_THAT(
      error_from([&] { load_table(committed(), plain.settings, all_shards); }, error_kind::failure),
      testing::HasSubstr("lacks shard"));
}

TEST_F(table_in_row_files, refuses_to_miss_a_snapshot) {
  begin(5, "{}");
  train(first_keys(3000));
  save();
  servers.front().table.snapshot();
  EXPECT_THAT(error_from([&] { save(); }, error_kind::failure), testing::HasSubstr("out of turn"));
}

}  // namespace
}  // namespace troupe::internal
