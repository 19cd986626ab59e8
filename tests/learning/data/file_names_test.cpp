#include "learning/data/file_names.hpp"

#include <fmt/format.h>

#include "learning/data/formats.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

TEST(file_names, have_their_suffix_before_those_of_compression) {
  for (const char* name : {"a.jsonl", "A.NDJSON.GZ", "a.csv/b.jsonl.tar.zst"})
    EXPECT_TRUE(has_suffix(name, ".jsonl .ndjson")) << name;
  for (const char* name : {"a.json", "jsonl", "a.jsonl.csv", "a.jsonl/b", "a.gz", "a.", "-"})
    EXPECT_FALSE(has_suffix(name, ".jsonl .ndjson")) << name;
}

TEST(file_names, give_a_job_its_format) {
  const scratch_folder folder;
  std::filesystem::create_directory(folder / "parts");
  folder.write("parts/_SUCCESS", "");
  folder.write("parts/0.ffm.gz", "");
  const auto format_of = [&](std::string_view keys) {
    section data = section::parse(fmt::format("{{{}}}", keys), "data", folder.path());
    return read_job_format(data).name;
  };
  EXPECT_EQ(format_of(R"("train": "parts")"), "libffm");
  EXPECT_EQ(format_of(R"("train": ["day-*.libsvm"])"), "libsvm");
  EXPECT_EQ(format_of(R"("train": "rows.txt")"), "csv");
  EXPECT_EQ(format_of(R"("train": {"images": "i"})"), "idx");
  EXPECT_EQ(format_of(R"("train": "parts", "format": "jsonl")"), "jsonl");
}

}  // namespace
}  // namespace troupe::internal
