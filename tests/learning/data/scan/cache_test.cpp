// Parsing once: the cache in a run's folder, and its division among nodes.

#include <array>
#include <chrono>
#include <fstream>
#include <future>
#include <optional>
#include <set>

#include "learning/data/scan/cache_folder.hpp"
#include "learning/data/scan/stored_piece.hpp"
#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

constexpr int logged_rows = 3000;

/// Over a megabyte, so that it is cut into pieces. `note` is not read.
std::string long_log(const std::string& note = std::string(500, 'z')) {
  std::string rows = "y,note,x,w,k,j\n";
  for (int row = 0; row < logged_rows; ++row)
    rows += fmt::format("{},{},{},{},k{},j\n", row % 2 == 0 ? "no" : "yes", note, row, 1 + row % 3,
                        row % 7);
  return rows;
}

class row_cache : public text_files {
 protected:
  void SetUp() override { folder.write("log", long_log()); }

  job_data start(const std::string& keys = {}, parsing_share share = {}) const {
    share.run = run;
    const std::string train = keys.find("'train'") == std::string::npos ? "'train': 'log', " : "";
    return open_data(keys_of(fmt::format("{}'format': 'csv', 'label': 'y', 'numeric': 'x', "
                                         "'weight': 'w', 'categorical': ['k', 'j']{}",
                                         train, keys.empty() ? "" : ", " + keys)),
                     {.labels = label_kind::binary, .share = share});
  }

  job_data start_node(std::uint32_t node, const std::string& keys,
                      duration patience = std::chrono::seconds(60), note_sink note = {}) const {
    return start(keys, {.node = node,
                        .node_names = {"a", "b", "c"},
                        .patience = patience,
                        .note = std::move(note)});
  }

  void make_copies() {
    for (std::uint32_t node = 0; node < 3; ++node) {
      const std::string name = fmt::format("copy-{}", node);
      folder.write(name, long_log());
      fs::last_write_time(folder / name, fs::last_write_time(folder / "log"));
    }
  }

  std::array<job_data, 3> start_on_copies() const {
    std::vector<std::future<job_data>> started;
    for (std::uint32_t node = 0; node < 3; ++node) {
      started.push_back(std::async(std::launch::async, [this, node] {
        return start_node(node, fmt::format("'train': 'copy-{}'", node));
      }));
    }
    return {started[0].get(), started[1].get(), started[2].get()};
  }

  std::set<fs::path> pieces() const {
    std::set<fs::path> files;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(run / "cache", absent)) {
      if (entry.path().extension() == ".troupe-rows")
        files.insert(entry.path());
    }
    return files;
  }

  /// The rows as `predict` reads them, from start to end.
  std::vector<std::string> streamed(const job_data& data, stream_options options = {true}) const {
    return stream(data, contents_of(folder / "log"), std::move(options));
  }

  static void flip_byte(const fs::path& file, std::size_t place) {
    std::fstream bytes(file, std::ios::in | std::ios::out | std::ios::binary);
    const auto flipped = static_cast<char>(bytes.seekg(static_cast<long>(place)).peek() ^ 1);
    bytes.seekp(static_cast<long>(place)).put(flipped);
  }

  const fs::path run = folder / "runs" / "one";
};

TEST_F(row_cache, serves_a_later_start_and_needs_no_text_once_it_is_filled) {
  const job_data first = start();
  first.cache->keep();
  const auto written = pieces();
  EXPECT_GT(written.size(), 4);
  for (const fs::path& file : written)
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const auto expected = streamed(first);
  const job_data again = start();
  EXPECT_EQ(pieces(), written);
  fs::remove(folder / "log");
  expect_same(again, first);
  EXPECT_EQ(lines_of(again.train), expected);
  remove_cache(run);
  EXPECT_TRUE(fs::is_empty(run));
}

TEST_F(row_cache, is_not_believed_after_a_change_of_the_file_or_the_job_or_a_fresh_start) {
  start().cache->keep();
  const auto expect_replaced = [&](const auto& open_job) {
    const auto before = pieces();
    const job_data data = open_job();
    data.cache->keep();
    EXPECT_EQ(pieces().size(), before.size());
    for (const fs::path& file : before)
      EXPECT_FALSE(fs::exists(file));
    EXPECT_EQ(lines_of(data.train), streamed(data));
  };
  const auto time = fs::last_write_time(folder / "log");
  flip_byte(folder / "log", long_log().find(",1234,") + 1);
  fs::last_write_time(folder / "log", time);
  expect_replaced([&] { return start(); });
  expect_replaced([&] { return start("'missing': ['k1']"); });
  expect_replaced([&] { return start("'missing': ['k1']", {.is_fresh = true}); });
}

TEST_F(row_cache, a_job_that_is_not_accepted_leaves_and_destroys_nothing) {
  auto first = std::make_optional(start());
  auto last = std::make_optional(start("'missing': []"));
  first.reset();
  last.reset();
  EXPECT_FALSE(fs::exists(folder / "runs"));
  folder.write("bad", long_log() + "yes,,oops,1,k,j\n");
  EXPECT_THAT(error_from([&] { start("'train': 'bad'"); }), HasSubstr("line 3002, column 3"));
  EXPECT_FALSE(fs::exists(folder / "runs"));

  fs::create_directories(run / "cache");
  folder.write("runs/one/cache/mine.rows", "mine");
  start().cache->keep();
  const auto kept = pieces();
  start("'missing': []");
  start("", {.is_fresh = true});
  EXPECT_EQ(pieces(), kept);
  remove_cache(run);
  EXPECT_EQ(contents_of(run / "cache" / "mine.rows"), "mine");
}

TEST_F(row_cache, parses_again_what_is_damaged_or_gone) {
  const job_data whole = start();
  whole.cache->keep();
  const auto expected = streamed(whole);
  for (std::size_t tenth = 0; tenth <= 10; tenth += 2) {
    for (const fs::path& file : pieces())
      flip_byte(file, (fs::file_size(file) - 1) * tenth / 10);
    const job_data data = start();
    data.cache->keep();
    EXPECT_EQ(data.train->fingerprint(), whole.train->fingerprint()) << tenth;
    ASSERT_EQ(lines_of(data.train), expected) << tenth;
  }
  const job_data cut_short = start();
  for (const fs::path& file : pieces())
    fs::resize_file(file, 100);
  EXPECT_EQ(lines_of(cut_short.train), expected);

  const job_data orphan = start();
  const job_data misled = start();
  fs::remove_all(run);
  EXPECT_EQ(lines_of(orphan.train), expected);
  EXPECT_FALSE(fs::exists(run));
  folder.write("log", replace_all(long_log(), "k3", "k4"));
  EXPECT_THAT(error_from([&] { whole_of(misled.train); }, error_kind::failure),
              HasSubstr("log: has changed"));
}

TEST_F(row_cache, keeps_within_its_bound_and_only_plain_text_goes_on_past_it) {
  const job_data whole =
      open_data(keys_of("'train': 'log', 'format': 'csv', 'label': 'y', "
                        "'numeric': 'x', 'weight': 'w', 'categorical': ['k', 'j']"),
                {label_kind::binary});
  const job_data bounded = start("'cache': '100k'");
  std::int64_t bytes = 0;
  for (const fs::path& file : pieces())
    bytes += stored_piece::open(file)->stored_bytes();
  EXPECT_THAT(bytes, AllOf(testing::Gt(0), testing::Le(100 * 1024)));
  EXPECT_THAT(bounded.notes, Contains(HasSubstr("raise data.cache")));
  expect_same(bounded, whole);

  folder.write("packed", gzipped(long_log()));
  EXPECT_THAT(error_from([&] { start("'train': 'packed', 'cache': '100k'"); }),
              AllOf(HasSubstr("data.cache"), HasSubstr("100.0 KiB"), HasSubstr("packed")));
  folder.write("bad", long_log() + "yes,,oops,1,k,j\n");
  EXPECT_THAT(error_from([&] { start("'train': 'bad', 'cache': 1"); }), HasSubstr("line 3002"));
}

TEST_F(row_cache, finds_the_rows_and_lines_of_a_file_whose_cuts_fall_within_quotes) {
  // Read from the middle, these lines look like rows.
  const std::string note =
      "\"\n" + replace_all(std::string(30, '#'), "#", "no,z,1,1,k,j,\"\"\n") + "\"";
  std::string rows = long_log(note);
  rows.replace(rows.find(",2500,"), 6, ",oops,");
  folder.write("log", rows);
  const std::string place = fmt::format("line {}, column 3", 2 + 2500 * 32);
  EXPECT_THAT(error_from([&] { start(); }), HasSubstr(place));

  const job_data data = start("'max_bad_rows': 1");
  data.cache->keep();
  EXPECT_THAT(data.notes, Contains(HasSubstr(place)));
  EXPECT_EQ(data.train->rows(), logged_rows);
  EXPECT_EQ(lines_of(data.train), streamed(data, {true, {}, keys_of("'max_bad_rows': 1")}));
  const auto written = pieces();
  const job_data again = start("'max_bad_rows': 1");
  EXPECT_EQ(pieces(), written);
}

TEST_F(row_cache, nodes_with_copies_of_the_data_parse_each_piece_once) {
  const job_data alone = start();
  const std::size_t count = pieces().size();
  remove_cache(run);
  make_copies();
  const auto nodes = start_on_copies();
  std::multiset<std::string> parsers;
  for (const fs::path& file : pieces())
    parsers.insert(stored_piece::open(file)->origin.node);
  EXPECT_EQ(parsers.size(), count);
  for (const std::string name : {"a", "b", "c"})
    EXPECT_NEAR(parsers.count(name), count / 3.0, 1) << name;
  for (const job_data& node : nodes)
    expect_same(node, alone);

  nodes[0].cache->keep();
  for (std::uint32_t node = 0; node < 3; ++node)
    flip_byte(folder / fmt::format("copy-{}", node), long_log().find(",1234,") + 1);
  flip_byte(folder / "log", long_log().find(",1234,") + 1);
  const auto changed = start_on_copies();
  const job_data expected = start();
  EXPECT_NE(expected.train->fingerprint(), alone.train->fingerprint());
  for (const job_data& node : changed)
    EXPECT_EQ(node.train->fingerprint(), expected.train->fingerprint());
}

TEST_F(row_cache, a_copy_that_was_edited_in_one_byte_gives_its_own_rows) {
  make_copies();
  flip_byte(folder / "copy-1", long_log().find(",1234,") + 1);
  fs::last_write_time(folder / "copy-1",
                      fs::last_write_time(folder / "log") + std::chrono::seconds(1));
  const auto nodes = start_on_copies();
  EXPECT_NE(nodes[0].train->fingerprint(), nodes[1].train->fingerprint());
  expect_same(nodes[0], start());
  expect_same(nodes[2], nodes[0]);
  expect_same(nodes[1], start("'train': 'copy-1'"));
}

TEST_F(row_cache, every_node_names_the_same_bad_row) {
  folder.write("log", replace_all(long_log(), ",2000,", ",oops,") + "yes,,later,1,k,j\n");
  std::vector<std::future<std::string>> refusals;
  for (std::uint32_t node = 0; node < 3; ++node) {
    refusals.push_back(std::async(std::launch::async, [this, node] {
      return error_from([&] { start_node(node, "", std::chrono::milliseconds(500)); });
    }));
  }
  for (auto& refused : refusals)
    EXPECT_THAT(refused.get(), HasSubstr("line 2002, column 3 (x): \"oops\""));
  EXPECT_FALSE(fs::exists(run / "cache"));
}

TEST_F(row_cache, nodes_parse_a_small_set_each_for_itself_and_leave_one_copy) {
  for (const std::string name : {"mine", "yours"})
    folder.write(name, "y,x,w,k,j\nno,1,1,a,b\nyes,2,1,c,d\n");
  const job_data tracker = start_node(0, "'train': 'mine'");
  const auto own = pieces();
  {
    const job_data other = start_node(1, "'train': 'yours'");
    tracker.cache->keep();
    EXPECT_EQ(pieces().size(), 2);
    expect_same(other, tracker);
  }
  EXPECT_EQ(pieces(), own);
}

TEST_F(row_cache, a_node_takes_over_the_shares_of_those_that_do_not_come) {
  std::vector<std::string> said;
  const job_data first = start_node(1, "", std::chrono::milliseconds(100),
                                    [&](const std::string& line) { said.push_back(line); });
  EXPECT_THAT(said, AllOf(Contains(HasSubstr("node a has parsed nothing")),
                          Contains(HasSubstr("node c has parsed nothing"))));
  EXPECT_EQ(lines_of(first.train), streamed(first));
  const auto written = pieces();
  expect_same(start_node(0, ""), first);
  EXPECT_EQ(pieces(), written);

  folder.write("other", replace_all(long_log(), "z", "y") + "no,,1,1,k,j\n");
  EXPECT_EQ(start_node(2, "'train': 'other'", std::chrono::milliseconds(100)).train->rows(),
            logged_rows + 1);
}

}  // namespace
}  // namespace troupe::internal
