#include "learning/data/read_ahead.hpp"

#include <string>
#include <vector>

#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

class reading_ahead : public text_files {
 protected:
  void SetUp() override {
    std::string rows = "x,k\n";
    for (int row = 0; row < 100; ++row)
      rows += fmt::format("{},k{}\n", row == 41 || row == 77 ? "oops" : std::to_string(row), row);
    file = folder.write("rows.csv", rows);
    format = open("y,x,k\n0,1,a\n1,2,b\n",
                  "'format': 'csv', 'label': 'y', 'numeric': 'x', 'categorical': 'k'")
                 .preprocessing;
  }

  stream_options allowing(int bad_rows) const {
    return {.keep = {"k"}, .settings = keys_of(fmt::format("'max_bad_rows': {}", bad_rows))};
  }

  /// All that a caller can see of a stream, in order.
  static std::vector<std::string> history_of(row_stream& rows) {
    std::vector<std::string> seen;
    batch some{.wanted_features = {2}};
    try {
      for (std::vector<std::string> kept; rows.next(7, some, kept);) {
        seen.push_back(fmt::format("{} {} {} {}", fmt::join(lines_of(some), ";"),
                                   fmt::join(some.sources[2], ";"), fmt::join(kept, ";"),
                                   rows.skipped_rows()));
      }
      seen.push_back(fmt::format("ends with {} rows", some.rows));
    } catch (const error& problem) {
      seen.emplace_back(problem.what());
    }
    return seen;
  }

  std::filesystem::path file;
  std::shared_ptr<const preprocessor> format;
};

TEST_F(reading_ahead, gives_the_same_batches_and_the_same_error_at_the_same_place) {
  for (const int bad_rows : {0, 1, 2}) {
    const auto seen = history_of(*open_reading_ahead(*format, {file}, allowing(bad_rows)));
    EXPECT_EQ(seen, history_of(*format->open({file}, allowing(bad_rows))));
    EXPECT_THAT(seen.back(), testing::HasSubstr(bad_rows < 2 ? "oops" : "ends with 0 rows"));
  }
}

TEST_F(reading_ahead, may_be_left_before_its_end) {
  batch some;
  std::vector<std::string> kept;
  EXPECT_TRUE(open_reading_ahead(*format, {file}, allowing(0))->next(1, some, kept));
  EXPECT_THAT(kept, testing::ElementsAre("k0"));
}

}  // namespace
}  // namespace troupe::internal
