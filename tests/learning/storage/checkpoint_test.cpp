#include "learning/storage/checkpoint.hpp"

#include <xxhash.h>

#include <array>
#include <numeric>

#include "learning/base/safetensors.hpp"
#include "learning/storage/model_file.hpp"
#include "learning/storage/summary.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> counting(float first, std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Tensor `w` holds 0 to 9 and its momentum 100 to 109, spread out of order over two shards. A
/// third shard is empty, as that of a Server without slices is.
class saved_checkpoint : public testing::Test {
 protected:
  saved_checkpoint() {
    using runs = std::vector<std::span<const float>>;
    const std::vector<float> values = counting(0, 10);
    const std::vector<float> momentum = counting(100, 10);
    const std::span<const float> all = values;
    write_manifest(
        folder.path(),
        {{7, 19, 2, 48, 123'456'789},
         {{"train.seed", "1"}},
         {write_shard(folder / "a.bin", {{"w", "values", {7, 3}}, {"w", "values", {0, 3}}},
                      runs{all.subspan(7), all.first(3)}),
          write_shard(folder / "b.bin", {{"w", "momentum", {0, 10}}, {"w", "values", {3, 4}}},
                      runs{momentum, all.subspan(3, 4)}),
          write_shard(folder / "empty.bin", {}, {})}});
  }

  static std::vector<float> read(const checkpoint& saved, const std::string& field, range part) {
    std::vector<float> values(part.count);
    saved.read("w", field, part.first, values);
    return values;
  }

  static void expect_as_written(const checkpoint& saved) {
    const job_position& where = saved.content().where;
    EXPECT_THAT(
        (std::array{where.step, where.updates, where.epoch, where.row, where.train_nanoseconds}),
        ElementsAre(7, 19, 2, 48, 123'456'789));
    EXPECT_EQ(saved.content().identity, (job_identity{{"train.seed", "1"}}));
    EXPECT_EQ(read(saved, "values", {0, 10}), counting(0, 10));
    EXPECT_EQ(read(saved, "momentum", {0, 10}), counting(100, 10));
  }

  /// If it is not, then it must still read as it was written.
  bool is_found_damaged() const {
    try {
      const checkpoint saved(folder.path());
      saved.verify();
      expect_as_written(saved);
      return false;
    } catch (const damaged_checkpoint& cause) {
      EXPECT_THAT(cause.what(), HasSubstr(folder.path()));
      return true;
    }
  }

  /// Rewriting a file in place would make some file systems flush it.
  void replace(const char* name, const std::string& content) const {
    std::filesystem::remove(folder / name);
    folder.write(name, content);
  }

  scratch_folder folder;
  const std::array<const char*, 3> files{"manifest.json", "a.bin", "b.bin"};
};

TEST_F(saved_checkpoint, reads_back_under_any_slicing) {
  ASSERT_FALSE(is_found_damaged());
  const checkpoint saved(folder.path());
  for (std::size_t first = 0; first <= 10; ++first) {
    for (std::size_t count = 0; first + count <= 10; ++count)
      EXPECT_EQ(read(saved, "values", {first, count}), counting(static_cast<float>(first), count));
  }
  EXPECT_EQ(saved.size_of("w", "values"), 10U);
  EXPECT_EQ(saved.size_of("w", "exp_avg"), 0U);
}

TEST_F(saved_checkpoint, names_what_it_lacks) {
  const checkpoint saved(folder.path());
  EXPECT_THAT(error_from(
                  [&] {
                    read(saved, "values", {8, 3});
                  },
                  error_kind::failure),
              HasSubstr("lacks values of w, elements 8 to 10"));
  EXPECT_THAT(error_from(
                  [&] {
                    read(saved, "exp_avg", {0, 1});
                  },
                  error_kind::failure),
              HasSubstr("lacks exp_avg of w"));
}

TEST_F(saved_checkpoint, is_damaged_when_a_file_is_cut_grown_or_gone) {
  for (const char* name : files) {
    const std::string whole = contents_of(folder / name);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      replace(name, whole.substr(0, size));
      EXPECT_TRUE(is_found_damaged()) << name << " cut to " << size;
    }
    replace(name, whole + "more");
    EXPECT_TRUE(is_found_damaged()) << name;
    std::filesystem::remove(folder / name);
    EXPECT_TRUE(is_found_damaged()) << name;
    replace(name, whole);
    EXPECT_FALSE(is_found_damaged());
  }
}

TEST_F(saved_checkpoint, is_damaged_when_any_bit_flips) {
  for (const char* name : files) {
    const std::string whole = contents_of(folder / name);
    for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
      std::string flipped = whole;
      flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
      replace(name, flipped);
      EXPECT_TRUE(is_found_damaged()) << name << ", bit " << bit;
    }
    replace(name, whole);
  }
}

TEST_F(saved_checkpoint, is_damaged_when_the_manifest_nests_without_end) {
  replace("manifest.json", R"({"checksum": "0", "content": )" + std::string(200'000, '[') +
                               std::string(200'000, ']') + "}");
  EXPECT_TRUE(is_found_damaged());
}

TEST_F(saved_checkpoint, of_a_later_format_is_an_error_but_not_damaged) {
  const std::string content = R"({"format":4})";
  replace("manifest.json", fmt::format(R"({{"checksum": "{:016x}", "content": {}}})",
                                       XXH3_64bits(content.data(), content.size()), content));
  EXPECT_THAT(error_from([&] { is_found_damaged(); }, error_kind::failure),
              AllOf(HasSubstr("has format 4"), HasSubstr("upgrade Troupe")));
}

TEST_F(saved_checkpoint, is_damaged_when_a_shard_is_malformed_under_a_good_checksum) {
  for (const char* shard : {R"({"checksum":"zz","file":"a","runs":[]})",
                            R"({"checksum":"0000000000000000","file":"../a","runs":[]})"}) {
    const std::string content =
        fmt::format(R"({{"epoch":0,"format":1,"identity":{{}},"row":0,"shards":[{}],"step":0,)"
                    R"("train_nanoseconds":0,"updates":0}})",
                    shard);
    replace("manifest.json", fmt::format(R"({{"checksum": "{:016x}", "content": {}}})",
                                         XXH3_64bits(content.data(), content.size()), content));
    EXPECT_THAT(error_from([&] { checkpoint{folder.path()}; }, error_kind::failure),
                HasSubstr("malformed name or checksum"));
  }
}

TEST_F(saved_checkpoint, stays_readable_after_its_folder_is_removed) {
  const checkpoint saved(folder.path());
  std::filesystem::remove_all(folder.path());
  expect_as_written(saved);
}

TEST_F(saved_checkpoint, becomes_a_model_file_of_its_values) {
  write_model(folder / "model", {.parameters = {{"w", {2, 5}}}}, "{}", checkpoint(folder.path()));
  const safetensors_file model(folder / "model");
  ASSERT_EQ(model.tensors().size(), 1U);
  EXPECT_THAT(model.tensors()[0].dimensions, ElementsAre(2, 5));
  std::vector<float> values(10);
  model.read("w", 0, values);
  EXPECT_EQ(values, counting(0, 10));
}

TEST(identity, says_how_two_differ) {
  const job_identity ours{{"a", "1"}, {"b", "2"}, {"same", "0"}};
  EXPECT_EQ(describe_difference(ours, "here", ours, "there"), "");
  EXPECT_EQ(describe_difference(ours, "here", {{"a", "3"}, {"c", "4"}, {"same", "0"}}, "there"),
            "a is 1 here, but 3 there; b is 2 here, but absent there; "
            "c is absent here, but 4 there");
  job_identity many;
  for (int key = 0; key < 9; ++key)
    many[std::to_string(key)] = "1";
  EXPECT_THAT(describe_difference(many, "here", {}, "there"), testing::EndsWith("; and 3 more"));
}

TEST(summary, reads_back_what_was_written) {
  const scratch_folder run;
  EXPECT_FALSE(read_summary(run.path()));
  const std::string text = to_json(run_summary{"failed",
                                               12,
                                               192,
                                               1.5,
                                               2,
                                               3,
                                               {{"wide", 7}},
                                               set_result{9, {{"rmse", 2}}},
                                               set_result{40, {{"loss", 0.25}, {"accuracy", 0.75}}},
                                               "bad \xff path"});
  run.write("summary.json", text);
  const auto summary = read_summary(run.path());
  ASSERT_TRUE(summary);
  EXPECT_EQ(to_json(*summary), text);
  EXPECT_EQ(summary->samples_per_second(), 128);
  run.write("summary.json", text.substr(0, text.size() / 2));
  EXPECT_FALSE(read_summary(run.path()));
}

}  // namespace
}  // namespace troupe::internal
