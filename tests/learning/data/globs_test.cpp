#include "learning/data/globs.hpp"

#include <clocale>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class globs : public testing::Test {
 protected:
  void make(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      std::filesystem::create_directories((folder / name).parent_path());
      folder.write(name, "");
    }
  }

  std::vector<std::string> matches(const std::string& pattern) const {
    job_data data;
    std::vector<std::string> names;
    for (const named_path& file :
         expand_globs(std::vector{folder / pattern}, "data.train", {}, data))
      names.push_back(file.path.lexically_relative(folder.path()));
    return names;
  }

  scratch_folder folder;
};

TEST_F(globs, sort_whole_paths_bytewise) {
  make({"a/x", "a-b/x", "B/x", "ä/x", "a/y", "file"});
  EXPECT_THAT(matches("*/x"), ElementsAre("B/x", "a-b/x", "a/x", "ä/x"));
  EXPECT_THAT(matches("a/[x-y]"), ElementsAre("a/x", "a/y"));
  EXPECT_THAT(error_from([&] { matches("file/*"); }), HasSubstr("no file matches"));
}

TEST_F(globs, take_a_name_that_exists_as_it_is_written) {
  make({"[day]/d[1]", "[day]/d1", "d/d1", "a\\b*/1", "a\\bc/1"});
  EXPECT_THAT(matches("[day]/d*"), ElementsAre("[day]/d1", "[day]/d[1]"));
  EXPECT_THAT(matches("*/d[1]"), ElementsAre("[day]/d[1]", "d/d1"));
  EXPECT_THAT(matches("a\\b*/?"), ElementsAre("a\\b*/1"));
}

TEST_F(globs, pass_over_hidden_names_unless_they_are_asked_for) {
  make({"out/part", "out/_SUCCESS", "out/.part.crc", "out/_temporary/part", "other"});
  EXPECT_THAT(matches("out"), ElementsAre("out/part"));
  EXPECT_THAT(matches("out/*"), ElementsAre("out/part"));
  EXPECT_THAT(matches("out/.*"), ElementsAre("out/.part.crc"));
  EXPECT_THAT(matches("out/_*"), ElementsAre("out/_SUCCESS", "out/_temporary/part"));
}

TEST_F(globs, a_folder_stands_for_all_its_files_once) {
  make({"in/*", "in/a", "in/deep/b"});
  std::filesystem::create_directory_symlink(folder / "in", folder / "in/deep/loop");
  EXPECT_THAT(matches("in"), ElementsAre("in/*", "in/a", "in/deep/b"));
}

TEST_F(globs, match_bytes_in_any_locale) {
  make({"a", "ä"});
  auto* const unicode = newlocale(LC_ALL_MASK, "C.UTF-8", nullptr);
  ASSERT_NE(unicode, nullptr);
  auto* const usual = uselocale(unicode);
  EXPECT_THAT(matches("?"), ElementsAre("a"));
  EXPECT_EQ(uselocale(usual), unicode);
  freelocale(unicode);
}

}  // namespace
}  // namespace troupe::internal
