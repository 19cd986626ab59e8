#include "learning/data/object_globs.hpp"

#include "learning/data/globs.hpp"
#include "learning/store/memory_store.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

class object_globs : public testing::Test {
 protected:
  std::vector<std::string> keys_matching(std::string_view pattern) const {
    std::vector<std::string> keys;
    for (const object_info& object : matching_objects(store, pattern))
      keys.push_back(object.key);
    return keys;
  }

  object_store store{std::make_shared<memory_store>()};
};

TEST_F(object_globs, give_what_files_of_the_same_names_give) {
  const scratch_folder folder;
  for (const char* const name : {"a/x", "a.csv", "a-b/x", "B/x", "ä/x", "a/y", "a/deep/x",
                                 "a/deep.csv", "a/_SUCCESS", "a/.x.crc", "a/_temporary/x",
                                 "[day]/d[1]", "[day]/d1", "d/d1", "a\\b*/1", "a\\bc/1", "e"}) {
    std::filesystem::create_directories((folder / name).parent_path());
    folder.write(name, "rows");
    store.write(name, "rows");
  }
  for (const std::string pattern :
       {"", "*", "a", "a.csv", "a*", "*/x", "*/deep", "*/*/?", "?", "a/[x-y]", "a/[!x]", "a/*",
        "a/.*", "a/_*", "a/_temporary", "[day]/d*", "*/d[1]", "a\\b*/?", "[day]/d[1]"}) {
    job_data data;
    std::vector<std::string> files;
    for (const named_path& file : expand_globs(std::vector{folder / pattern}, "", {}, data))
      files.push_back(file.path.lexically_relative(folder.path()));
    EXPECT_EQ(keys_matching(pattern), files) << pattern;
  }
  for (const char* const pattern : {"a.cs", "e/*", "absent", "absent/*", "*.json"})
    EXPECT_THAT(keys_matching(pattern), testing::IsEmpty()) << pattern;
}

TEST_F(object_globs, pass_over_the_markers_of_folders_but_not_over_empty_files) {
  for (const char* const name : {"in", "in/", "in/day", "in/day/", "in/day_$folder$", "in/empty"})
    store.write(name, "");
  store.write("in/day/part", "rows");
  for (const char* const pattern : {"in", "in/*", "i?"})
    EXPECT_THAT(keys_matching(pattern), testing::ElementsAre("in/day/part", "in/empty")) << pattern;
}

TEST_F(object_globs, refuse_a_delta_lake_table) {
  store.write("lake/table/_delta_log/0.json", "{}");
  store.write("lake/table/part.parquet", "rows");
  EXPECT_THAT(error_from([&] { keys_matching("lake"); }),
              testing::HasSubstr("lake/table is a Delta Lake table"));
  EXPECT_THAT(keys_matching("lake/table/*.parquet"), testing::SizeIs(1));
}

}  // namespace
}  // namespace troupe::internal
