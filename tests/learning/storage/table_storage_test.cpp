#include "learning/storage/table_storage.hpp"

#include <thread>

#include "learning/net/starting_values.hpp"
#include "learning/storage/model_file.hpp"
#include "tests/learning/tables/plain_table.hpp"
#include "tests/support/opened_weights.hpp"
#include "tests/support/tensor_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::uint64_t largest_key = std::numeric_limits<std::uint64_t>::max();

/// Three Servers write a checkpoint on another thread while their tables go on.
class checkpointed_table : public testing::Test {
 protected:
  checkpointed_table() {
    keys.push_back(largest_key);
    for (std::uint64_t number = 1; number <= 2; ++number)
      plain.apply(step_of(number, keys, dim));
    manifest content{.preprocessing = R"({"any":"text"})"};
    for (std::uint32_t server = 0; server < 3; ++server)
      content.shards.push_back(train_and_write(server));
    write_manifest(folder.path(), content);
  }

  shard_record train_and_write(std::uint32_t server) const {
    key_list own = keys;
    std::erase_if(own, [&](auto key) { return server_of_shard(shard_of(key), 3) != server; });
    sparse_table table(settings, shards_of_server(server, 3));
    sparse_table empty(unused, shards_of_server(server, 3));
    for (std::uint64_t number = 1; number <= 2; ++number)
      table.apply(step_of(number, own, dim).update());
    const std::array snapshots{table.snapshot(), empty.snapshot()};
    const std::array bias{static_cast<float>(server)};
    shard_record written;
    std::thread writer([&] {
      written = write_shard(folder / std::to_string(server), {{"bias", "values", {server, 1}}},
                            std::array{std::span<const float>(bias)}, snapshots);
    });
    for (std::uint64_t number = 3; number <= 6; ++number)
      table.apply(step_of(number, own, dim).update());
    writer.join();
    return written;
  }

  std::filesystem::path write_tensors(const key_list& listed, const shape& dimensions,
                                      float value) const {
    const std::array values{tensor_header{"ids.values", dimensions}};
    const std::array names{tensor_header{"ids.keys", {std::ssize(listed)}}};
    write_safetensors(
        folder / "tensors", values, {}, [&](auto, auto out) { std::ranges::fill(out, value); },
        names, [&](auto, auto out) { std::ranges::copy(listed, out.begin()); });
    return folder / "tensors";
  }

  std::filesystem::path export_model() const {
    write_model(folder / "model", model, "{}", checkpoint(folder.path()));
    return folder / "model";
  }

  starting_values start_from(const std::vector<std::filesystem::path>& files) const {
    return {model.parameters, 1, opened_weights(files), model.tables};
  }

  /// Rows then straddle the pieces in which a model is written.
  static constexpr std::uint32_t dim = 301;
  const table_settings settings =
      settings_of(dim, R"({"optimizer": {"type": "adagrad"}, "admit": {"count": 3}})");
  const table_settings unused{"unused", 2, 0, 0, settings.rule};
  const graph model{.parameters = {{"bias", {3}}},
                    .tables = {{.name = "unused", .dim = 2}, {.name = "ids", .dim = dim}}};
  key_list keys = keys_in(all_shards, 1250);
  plain_table plain{settings};
  scratch_folder folder;
};

TEST_F(checkpointed_table, loads_under_any_servers_and_goes_on) {
  const checkpoint saved(folder.path());
  saved.verify();
  EXPECT_EQ(saved.content().preprocessing, R"({"any":"text"})");
  entries loaded;
  for (std::uint32_t server = 0; server < 7; ++server)
    add_entries(*load_table(saved, settings, shards_of_server(server, 7)).snapshot(), loaded);
  EXPECT_TRUE(loaded == plain.held);

  plain.settings.admit_count = 1;
  plain.settings.idle_steps = 1;
  sparse_table table = load_table(saved, plain.settings, all_shards);
  EXPECT_EQ(saved.table_rows("ids"), table.rows());
  EXPECT_LT(table.rows(), loaded.size());
  const step next = step_of(3, {keys.begin(), keys.begin() + 100}, dim);
  plain.apply(next);
  table.apply(next.update());
  EXPECT_TRUE(entries_of(table.snapshot()) == plain.held);
}

TEST_F(checkpointed_table, is_refused_if_it_differs_or_is_cut_short) {
  const auto refusal = [&](const table_settings& other) {
    return error_from([&] { require_loadable(checkpoint(folder.path()), other); });
  };
  EXPECT_THAT(refusal(settings_of(2, "{}")), HasSubstr("dim 2 here, but 301"));
  EXPECT_THAT(refusal(settings_of(dim, "{}")), HasSubstr("[] here, but [sum]"));
  EXPECT_THAT(refusal({.name = "other"}), HasSubstr("no table other"));
  std::filesystem::resize_file(folder / "1", std::filesystem::file_size(folder / "1") - 1);
  EXPECT_THROW(checkpoint{folder.path()}, damaged_checkpoint);
}

TEST_F(checkpointed_table, becomes_a_model_that_another_run_starts_from) {
  key_list admitted;
  for (const auto& [key, found] : plain.held) {
    if (!found.body.empty())
      admitted.push_back(key);
  }
  ASSERT_EQ(admitted.back(), largest_key);
  const std::vector<float> values = plain.pull(admitted, pull_kind::evaluation);
  ASSERT_GT(values.size(), 1U << 18U);
  const safetensors_file file(export_model());
  EXPECT_TRUE(std::ranges::equal(file.keys_in_place("ids.keys"), admitted));
  EXPECT_TRUE(std::ranges::equal(file.floats_in_place("ids.values"), values));
  EXPECT_TRUE(std::ranges::equal(file.floats_in_place("bias"), std::array{0, 1, 2}));
  EXPECT_EQ(file.find("unused.values")->dimensions, (shape{0, 2}));
  EXPECT_THAT(error_from([&] { file.keys_in_place("bias"); }), HasSubstr("save it as U64"));

  const auto other = write_tensors({1, 2}, {2, dim}, 1);
  const starting_values start = start_from({other, folder / "model"});
  EXPECT_EQ(pulled(start.start_table(settings, all_shards), admitted, dim), values);
  EXPECT_EQ(start.start_table(settings, {0, 9}).rows(),
            std::ranges::count_if(admitted, [](auto key) { return shard_of(key) < 9; }));
  EXPECT_THAT(start.report(), ElementsAre(HasSubstr("nothing"), HasSubstr("ids.keys, ids.values")));
  EXPECT_EQ(start.fingerprint(), start_from({folder / "model"}).fingerprint());
  EXPECT_NE(start.fingerprint(), start_from({folder / "model", other}).fingerprint());
  EXPECT_EQ(start_from({other}).start_table(unused, all_shards).rows(), 0U);
}

TEST_F(checkpointed_table, cannot_start_from_tensors_that_are_wrong) {
  const auto expect_refused = [&](const std::filesystem::path& file, const std::string& cause) {
    EXPECT_THAT(error_from([&] { start_from({file}); }),
                AllOf(StartsWith("train.init_from: " + file.string()), HasSubstr(cause)));
  };
  expect_refused(write_tensors({1, 2}, {2, 4}, 1), "need [2, 301]");
  expect_refused(write_tensors({1, 2}, {3, dim}, 1), "need [2, 301]");
  expect_refused(write_tensors({2, 1}, {2, dim}, 1), "1 follows 2");
  expect_refused(write_tensors({2, 2}, {2, dim}, 1), "2 follows 2");
  expect_refused(write_tensors({5}, {1, dim}, infinite), "key 5 has inf");
  std::string text = contents_of(write_tensors({5}, {1, dim}, 1));
  std::string shifted = text;
  shifted.insert(9, " ");
  ++shifted[0];
  expect_refused(folder.write("shifted", shifted), "multiple of 8 bytes");
  text[text.find("keys")] = 'K';
  expect_refused(folder.write("renamed", text), "needs both");
}

}  // namespace
}  // namespace troupe::internal
