#include "learning/tables/sparse_table.hpp"

#include <malloc.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>

#include "learning/checkpoint/model_file.hpp"
#include "learning/checkpoint/table_storage.hpp"
#include "learning/net/starting_values.hpp"
#include "learning/tables/first_values.hpp"
#include "learning/tables/table_snapshot.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;
using key_list = std::vector<std::uint64_t>;

constexpr range all_shards{0, table_shards};
constexpr std::uint64_t largest_key = std::numeric_limits<std::uint64_t>::max();
constexpr float infinite = std::numeric_limits<float>::infinity();

table_settings settings_of(std::uint32_t dim, const std::string& layer,
                           job_identity* identity = nullptr) {
  section job_rule = section::parse(R"({"type": "sgd", "lr": 0.5})");
  job_identity ignored;
  return read_table_settings({"ids", 0, 0, dim, 0.25F, section::parse(layer, "layer")}, 7,
                             make_optimizer(job_rule), identity != nullptr ? *identity : ignored);
}

struct step {
  std::uint64_t number = 0;
  key_list keys;
  std::vector<std::uint32_t> occurrences;
  std::vector<float> gradient;

  table_update update() const { return {number, keys, occurrences, gradient}; }
};

/// A key's counts and gradient do not depend on the order of `keys`.
step step_of(std::uint64_t number, key_list keys, std::uint32_t dim) {
  step made{number, std::move(keys)};
  for (const std::uint64_t key : made.keys) {
    const random_stream stream(number ^ mix_key(key), "");
    made.occurrences.push_back(1 + stream.below(dim, 2));
    for (std::uint32_t index = 0; index < dim; ++index)
      made.gradient.push_back(stream.uniform(index) - 0.5F);
  }
  return made;
}

key_list keys_in(range shards, std::size_t count) {
  key_list keys;
  for (std::uint64_t key = 0; keys.size() < count; key += 1024) {
    if (overlap(shards, {shard_of(key), 1}).count > 0)
      keys.push_back(key);
  }
  return keys;
}

std::vector<float> pulled(const sparse_table& table, const key_list& keys, std::uint32_t dim,
                          pull_kind kind = pull_kind::evaluation) {
  std::vector<float> values(keys.size() * dim, infinite);
  table.pull(keys, kind, values);
  return values;
}

/// A row, or a waiting key if it has no body.
struct entry {
  std::uint64_t last_update = 0;
  std::uint32_t count = 0;
  std::vector<float> body;

  bool operator==(const entry&) const = default;
};
using entries = std::map<std::uint64_t, entry>;

void add_entries(table_snapshot& snapshot, entries& out) {
  const std::size_t words = table_words::row_words(snapshot.settings().dim,
                                                   snapshot.settings().rule->state_names().size());
  for (std::size_t shard = snapshot.shards().first; shard < snapshot.shards().end(); ++shard) {
    const shard_records taken = snapshot.take(shard);
    for (std::size_t first = 0; first < taken.rows.size(); first += words) {
      const float* const row = &taken.rows[first];
      const entry read{
          table_words::last_update(row), 0, {row + table_words::head_words, row + words}};
      EXPECT_TRUE(out.emplace(table_words::key(row), read).second);
    }
    for (std::size_t first = 0; first < taken.waiting.size(); first += table_words::waiting_words) {
      const float* const key = &taken.waiting[first];
      const entry read{table_words::last_update(key), table_words::count(key)};
      EXPECT_TRUE(out.emplace(table_words::key(key), read).second);
    }
  }
}

entries entries_of(const std::shared_ptr<table_snapshot>& snapshot) {
  entries all;
  add_entries(*snapshot, all);
  return all;
}

/// The rules of docs/tables.md, one key at a time.
struct plain_table {
  void apply(const step& next) {
    for (std::size_t index = 0; index < next.keys.size(); ++index) {
      entry& found = held[next.keys[index]];
      found.last_update = next.number;
      if (found.body.empty() && (found.count += next.occurrences[index]) >= settings.admit_count) {
        found.count = 0;
        found.body.resize(settings.dim * (1 + settings.rule->state_names().size()));
        first_values(settings).write({&next.keys[index], 1}, found.body.data());
      }
      if (!found.body.empty())
        train(found.body, next.number, {&next.gradient[index * settings.dim], settings.dim});
    }
    evict(next.number);
  }

  void train(std::vector<float>& body, std::uint64_t number, std::span<const float> gradient) {
    const std::vector<float> before = body;
    std::vector<float*> state;
    for (std::size_t first = settings.dim; first < body.size(); first += settings.dim)
      state.push_back(&body[first]);
    settings.rule->apply({number, gradient, before.data(), body.data(), state});
  }

  void evict(std::uint64_t number) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> ages;
    for (const auto& [key, found] : held)
      ages.emplace_back(found.last_update, key);
    std::sort(ages.rbegin(), ages.rend());
    std::vector<std::uint64_t> bytes(table_shards);
    for (const auto& [last_update, key] : ages) {
      const std::uint64_t used = bytes[shard_of(key)] +=
          24 + 4 * std::max<std::size_t>(held[key].body.size(), 1);
      if ((settings.idle_steps > 0 && number - last_update >= settings.idle_steps) ||
          (settings.memory_cap_bytes > 0 && used > settings.memory_cap_bytes / table_shards))
        held.erase(key);
    }
  }

  std::vector<float> pull(const key_list& keys, pull_kind kind) const {
    std::vector<float> values(keys.size() * settings.dim);
    for (std::size_t index = 0; index < keys.size(); ++index) {
      const auto found = held.find(keys[index]);
      if (found != held.end() && !found->second.body.empty())
        std::copy_n(found->second.body.begin(), settings.dim, &values[index * settings.dim]);
      else if (kind == pull_kind::training && settings.admit_count == 1)
        first_values(settings).write({&keys[index], 1}, &values[index * settings.dim]);
    }
    return values;
  }

  table_settings settings;
  entries held;
};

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
  sparse_table table(settings_of(1, R"({"evict": {"memory": 6720000}})"), all_shards);
  table.apply(step_of(1, keys_in(all_shards, 300), 1).update());
  EXPECT_LT(allocated() - before, 200'000U);
  for (std::uint64_t number = 2; number <= 300; ++number) {
    key_list keys(2000);
    std::iota(keys.begin(), keys.end(), number << 32U);
    table.apply(step_of(number, std::move(keys), 1).update());
  }
  EXPECT_EQ(table.rows(), 240'000U);
  EXPECT_LT(allocated() - before, 240'000 * (1.3 * 4 + 32));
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
        folder / "tensors", values, {},
        [&](auto, auto, auto out) { std::ranges::fill(out, value); }, names,
        [&](auto, auto, auto out) { std::ranges::copy(listed, out.begin()); });
    return folder / "tensors";
  }

  std::filesystem::path export_model() const {
    write_model(folder / "model", model, "{}", checkpoint(folder.path()));
    return folder / "model";
  }

  starting_values start_from(const std::vector<std::filesystem::path>& files) const {
    return {model.parameters, 1, files, model.tables};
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
