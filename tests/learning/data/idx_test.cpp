#define ZLIB_CONST
#include <zlib.h>

#include <numeric>

#include "learning/data/batch_reader.hpp"
#include "tests/learning/files/damage.hpp"
#include "tests/support/idx_files.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string gzipped(std::string_view content) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, content.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(content.data());
  stream.avail_in = static_cast<uInt>(content.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string three_images() {
  return idx_content({3, 2, 2}, "abcdefghijkl");
}

std::string three_labels() {
  return idx_content({3}, "\1\4\2");
}

job_data open_json(const std::string& keys) {
  return open_data(section::parse("{" + keys + "}", "data"));
}

batch all_rows(const std::shared_ptr<const dataset>& data) {
  batch rows;
  batch_reader(data, {static_cast<std::uint32_t>(data->rows())}, 0, 1).read(0, rows);
  return rows;
}

class idx : public testing::Test {
 protected:
  std::shared_ptr<const dataset> open(std::string_view images,
                                      std::string_view labels = three_labels()) const {
    std::filesystem::remove(folder_ / "images");
    std::filesystem::remove(folder_ / "labels");
    const idx_pair pair{folder_.write("images", images), folder_.write("labels", labels)};
    return open_json(R"("format": "idx", "train": )" + pair.json()).train;
  }

  /// Matches an error that begins with the key and the file of `culprit`.
  testing::Matcher<std::string> blames(const std::string& culprit, const std::string& cause) const {
    return AllOf(
        StartsWith(fmt::format("data.train.{}: {}: ", culprit, (folder_ / culprit).string())),
        HasSubstr(cause));
  }

  void expect_images_refused(std::string_view images, const std::string& cause) const {
    EXPECT_THAT(error_from([&] { open(images); }), blames("images", cause));
  }

  const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  scratch_folder folder_;
};

TEST_F(idx, scales_every_byte_exactly) {
  // An odd row length takes the bytes through the vector loop's body and its tail.
  std::string bytes(std::size_t{3} * 259, '\0');
  std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
  const batch rows = all_rows(open(idx_content({3, 7, 37}, bytes)));
  ASSERT_EQ(rows.sources.at(0).size(), bytes.size());
  for (std::size_t index = 0; index < bytes.size(); ++index)
    EXPECT_EQ(rows.sources[0][index], static_cast<float>(index % 256) / 255.0F);
  EXPECT_EQ(rows.rows, 3U);
  EXPECT_THAT(rows.labels, ElementsAre(1, 4, 2));
  EXPECT_THAT(rows.weights, ElementsAre(1, 1, 1));
}

TEST_F(idx, shapes_rows_by_the_count_of_dimensions) {
  const std::string bytes(18, 'x');
  EXPECT_THAT(open(idx_content({3, 6}, bytes))->sources(), ElementsAre(source{"image", {6}}));
  EXPECT_EQ(open(idx_content({3, 2, 3}, bytes))->sources()[0].row_shape, (shape{1, 2, 3}));
  EXPECT_EQ(open(idx_content({3, 3, 1, 2}, bytes))->sources()[0].row_shape, (shape{3, 1, 2}));
}

TEST_F(idx, reads_rows_of_any_block_into_a_used_batch) {
  const idx_pair train = write_idx_pair(folder(), "train", 2050, 2, 3, 10, 1);
  const idx_pair test = write_idx_pair(folder(), "test", 1024, 2, 3, 10, 2);
  const job_data data = open_json(
      fmt::format(R"("format": "idx", "train": {}, "test": {})", train.json(), test.json()));
  EXPECT_THAT(data.train->block_rows(), ElementsAre(1024, 1024, 2));
  EXPECT_THAT(data.test->block_rows(), ElementsAre(1024));
  EXPECT_EQ(data.train->resident_bytes(), 2050U * 7);

  const batch all = all_rows(data.train);
  EXPECT_EQ(all.labels.back(), contents_of(train.labels).back());
  batch some = all;
  data.train->read(std::vector<row_location>{{2, 1}, {0, 5}}, some);
  EXPECT_THAT(some.labels, ElementsAre(all.labels[2049], all.labels[5]));
  ASSERT_EQ(some.sources[0].size(), 12U);
  EXPECT_EQ(some.sources[0][5], all.sources[0].back());
  data.train->read({}, some);
  EXPECT_EQ(some.rows + some.sources.at(0).size() + some.labels.size() + some.weights.size(), 0U);
}

TEST_F(idx, has_a_fingerprint_of_the_content_alone) {
  const std::string images = three_images();
  const std::uint64_t expected = open(images)->fingerprint();
  const std::string members =
      gzipped(images.substr(0, 6)) + gzipped("") + gzipped(images.substr(6));
  EXPECT_EQ(open(gzipped(images), gzipped(three_labels()))->fingerprint(), expected);
  EXPECT_EQ(open(members)->fingerprint(), expected);
  EXPECT_EQ(open(members + std::string(100, '\0'))->fingerprint(), expected);
  EXPECT_NE(open(idx_content({3, 2, 2}, "abcdefghijkX"))->fingerprint(), expected);
  EXPECT_NE(open(idx_content({3, 1, 4}, "abcdefghijkl"))->fingerprint(), expected);
  EXPECT_NE(open(images, idx_content({3}, "\1\4\3"))->fingerprint(), expected);
}

TEST_F(idx, unpacks_a_file_that_grows_a_thousandfold) {
  const std::string images = idx_content({3, 1000, 1000}, std::string(3'000'000, 'x'));
  const std::uint64_t expected = open(images)->fingerprint();
  EXPECT_EQ(open(gzipped(images))->fingerprint(), expected);
}

TEST_F(idx, names_the_first_label_out_of_range) {
  const auto data = open(three_images());
  EXPECT_NO_THROW(data->require_labels_below(5));
  EXPECT_THAT(error_from([&] { data->require_labels_below(4); }),
              blames("labels", "row 2 has label 4, but the model has 4 classes"));
}

TEST_F(idx, refuses_a_broken_file) {
  const std::string images = three_images();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {images.substr(0, 3), "truncated in its header"},
      {images.substr(0, 14), "truncated in its header"},
      {images.substr(0, 27), "needs 12 bytes, but only 11 are there"},
      {images + "x", "longer than the 12 bytes"},
      {"<html>", "not an IDX file: it begins with 3c 68 74 6d"},
      {std::string(images).replace(2, 1, "\x0D"), "holds 32-bit floats"},
      {idx_content({0, 2, 2}, ""), "has no rows"},
      {idx_content({3, 0, 2}, ""), "has empty rows"},
      {idx_content({3, 1, 1, 1, 1}, "abc"), "images need 2, 3 or 4 dimensions"},
      {idx_content({3, 10'000, 10'000}, "abc"), "only 3 are there"},
      {idx_content({1U << 31U, 1U << 31U, 4}, ""), "more than this machine's memory"}};
  for (const auto& [content, cause] : cases) {
    expect_images_refused(content, cause);
    expect_images_refused(gzipped(content), cause);
  }
}

TEST_F(idx, refuses_broken_gzip) {
  const std::string packed = gzipped(three_images());
  for (std::size_t size = 2; size < packed.size(); ++size)
    expect_images_refused(packed.substr(0, size), "gzip data is truncated");
  std::string wrong_checksum = packed;
  ++wrong_checksum[packed.size() - 8];
  expect_images_refused(wrong_checksum, "gzip data is corrupt (incorrect data check)");
  expect_images_refused(packed + "junk", "other bytes follow its end");
}

TEST_F(idx, refuses_files_that_do_not_belong_together) {
  EXPECT_THAT(error_from([&] { open(three_labels(), three_images()); }),
              blames("images", "swapped"));
  EXPECT_THAT(error_from([&] { open(three_images(), three_images()); }),
              blames("labels", "labels need one dimension"));
  EXPECT_THAT(error_from([&] { open(three_images(), idx_content({2}, "\1\1")); }),
              AllOf(blames("labels", "has 2 labels"), HasSubstr("has 3 images")));
  const std::string keys = fmt::format(R"("format": "idx", "train": {}, "test": {})",
                                       write_idx_pair(folder(), "train", 5, 2, 3, 2, 1).json(),
                                       write_idx_pair(folder(), "test", 5, 3, 2, 2, 1).json());
  EXPECT_THAT(error_from([&] { open_json(keys); }),
              AllOf(StartsWith("data.test.images: "), HasSubstr("test-images.idx"),
                    HasSubstr("[1, 3, 2]"), HasSubstr("[1, 2, 3]")));
}

TEST_F(idx, refuses_a_wrong_section_before_a_missing_file) {
  const auto refusal = [](const std::string& keys) { return error_from([&] { open_json(keys); }); };
  const std::string train = R"("train": )" + idx_pair{folder() / "images", folder() / "b"}.json();
  EXPECT_THAT(refusal(R"("format": "idx", )" + train), blames("images", "No such file"));
  EXPECT_THAT(refusal(R"("format": "ixd", )" + train), StartsWith("data.format"));
  EXPECT_THAT(refusal(R"("format": "idx", "tset": {}, )" + train), StartsWith("data.tset"));
  EXPECT_THAT(refusal(R"("format": "idx", "test": {}, )" + train), StartsWith("data.test.images"));
  EXPECT_THAT(refusal(R"("format": "idx")"), StartsWith("data.train"));
}

TEST_F(idx, loads_or_refuses_any_damaged_file) {
  const std::uint64_t whole = open(three_images())->fingerprint();
  const std::string packed = gzipped(three_images());
  int loaded = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    const bool has_checksum = seed % 3 == 0;
    try {
      const auto data = seed % 3 == 1 ? open(three_images(), damaged(three_labels(), seed))
                                      : open(damaged(has_checksum ? packed : three_images(), seed));
      ASSERT_EQ(all_rows(data).rows, 3U);
      ASSERT_TRUE(!has_checksum || data->fingerprint() == whole);
      ++loaded;
    } catch (const error& refusal) {
      ASSERT_EQ(refusal.kind(), error_kind::bad_input);
      ASSERT_THAT(refusal.what(), AllOf(StartsWith("data.train."), HasSubstr(folder().string())));
    }
  }
  EXPECT_THAT(loaded, AllOf(testing::Gt(50), testing::Lt(750)));
}

}  // namespace
}  // namespace troupe::internal
