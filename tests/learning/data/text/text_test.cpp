// What all text formats share: blocks, files, limits and properties.

#include <cstdlib>
#include <thread>

#include "learning/data/text/records.hpp"
#include "tests/learning/base/dice.hpp"
#include "tests/learning/data/text_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class text : public text_files {};

const std::string libsvm = "'format': 'libsvm'";
const std::string libffm = "'format': 'libffm'";
const std::string columns = "'format': 'csv', 'label': 'y', 'numeric': 'x', 'categorical': 'k'";
const std::string table = columns + ", 'numeric_transform': 'none'";

/// Rows whose `x` is their number.
std::string counting_rows(int first, int end) {
  std::string rows;
  for (int row = first; row < end; ++row)
    rows += fmt::format("{},{},k{}\n", row % 2, row, row % 7);
  return rows;
}

TEST_F(text, many_files_read_as_their_concatenation) {
  const job_data whole =
      open("y,x,k\n" + counting_rows(0, 1007) + "1,7,ä\n" + counting_rows(0, 1100), table);
  std::filesystem::create_directory(folder / "[day]");
  folder.write("[day]/B", gzipped("y,x,k\n" + counting_rows(0, 1000)));
  folder.write("[day]/a", replace_all("y,x,k\n" + counting_rows(1000, 1007), ",", ";"));
  folder.write("[day]/b", "");
  folder.write("[day]/c", "y,x,k\n");
  folder.write("[day]/d[1]", "k,y,x\nä,1,7\n");
  folder.write("[day]/e", "y,x,k\n" + counting_rows(0, 1100));
  const job_data parts = open_data(keys_of(table + ", 'train': '[day]/*'"), {label_kind::binary});
  expect_same(parts, whole);
  EXPECT_THAT(parts.train->block_rows(), ElementsAre(1024, 1024, 60));
  EXPECT_EQ(
      open_data(keys_of(table + ", 'train': '[day]/d[1]'"), {label_kind::binary}).train->rows(), 1);

  folder.write("[day]/f", "y,x,k\n1,1,new\n");
  const job_data resumed =
      open_data(keys_of(table + ", 'train': '[day]/*'"), {label_kind::binary, 0, "", parts.globs});
  EXPECT_EQ(resumed.train->fingerprint(), whole.train->fingerprint());
  EXPECT_THAT(resumed.notes, Contains(HasSubstr("now matches other files")));
}

TEST_F(text, threads_read_a_shuffled_set_that_is_larger_than_the_cache) {
  constexpr int count = 100'000;
  const std::string rows = "y,x,k\n" + counting_rows(0, count - 1) + "1,99999,ä\n";
  const job_data data = open(gzipped(replace_all(rows, "\n", "\r\n")), table);
  EXPECT_EQ(data.train->fingerprint(), open(rows, table).train->fingerprint());
  std::vector<int> visits(count);
  const auto work = [&](std::uint32_t worker) {
    batch_reader reader(data.train, {4000, true}, worker, 2);
    batch some;
    for (std::uint64_t number = 0; number < count / 4000; ++number) {
      reader.read(number, some);
      for (const float row : some.sources[0])
        ++visits.at(static_cast<std::size_t>(row));
    }
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  EXPECT_EQ(std::ranges::count(visits, 1), count);
}

TEST_F(text, only_a_new_run_on_more_rows_than_a_window_shuffles_in_streams) {
  const std::string rows =
      replace_all(std::string(default_window_rows / 2, 'x'), "x", "1 1:1\n0\n");
  const std::string keys = libsvm + ", 'split': {'test': 0.5}";
  EXPECT_EQ(open(rows, keys).train->most_streams(), 1);
  EXPECT_EQ(open(rows + "0\n", keys).train->most_streams(), 16);
  const data_request of_format_1{.labels = label_kind::binary, .resumed_preprocessing = "{}"};
  EXPECT_EQ(open(rows + "0\n", keys, of_format_1).train->most_streams(), 1);
}

TEST_F(text, cuts_smaller_blocks_for_long_rows) {
  std::string row = "1";
  for (int index = 1; index <= 40'000; ++index)
    row += fmt::format(" {}:1", index);
  const job_data data = open(replace_all("xxxxx", "x", row + "\n"), libsvm);
  EXPECT_THAT(data.train->block_rows(), ElementsAre(4, 1));
  EXPECT_EQ(whole_of(data.train).keys[0].entries.size(), 200'000);

  const std::string filler(5000, 'z');
  const job_data wordy =
      open(fmt::format("y,note,x,k\n1,{0},2,\"a,\"\"b\"\n0,\"{0}\n\",3,c\n", filler), table);
  folder.write("terse", "y,x,k\n1,2,\"a,\"\"b\"\n0,3,c\n");
  expect_same(wordy, open_data(keys_of(table + ", 'train': 'terse'"), {label_kind::binary}));
}

TEST_F(text, refuses_a_line_beyond_the_limit) {
  folder.write("long", "1 1:1\n");
  std::filesystem::resize_file(folder / "long", 2 * most_record_bytes);
  EXPECT_THAT(error_from([&] { open_data(keys_of(libsvm + ", 'train': 'long'")); }),
              AllOf(HasSubstr("line 2"), HasSubstr("limit of 64")));
}

TEST_F(text, reads_a_file_once_and_needs_no_disk_unless_it_is_packed) {
  const job_data data = open("1 1:1\n0 2:1\n", libsvm);
  std::filesystem::remove(folder / train_file);
  EXPECT_THAT(lines_of(data.train), ElementsAre("1*1 0:1:1", "0*1 0:2:1"));

  const std::string usual = std::filesystem::temp_directory_path();
  setenv("TMPDIR", (folder / "absent").c_str(), 1);
  EXPECT_THAT(lines_of(open("1 1:1\n0 2:1\n", libsvm).train),
              ElementsAre("1*1 0:1:1", "0*1 0:2:1"));
  EXPECT_THAT(error_from([&] { open(gzipped("1 1:1\n"), libsvm); }, error_kind::failure),
              HasSubstr("set TMPDIR"));
  setenv("TMPDIR", usual.c_str(), 1);
}

/// The bytes, and the key that names their encoding.
std::pair<std::string, std::string> in_random_encoding(const std::string& content, dice& roll) {
  const std::string lines = replace_all(content, "\n", roll.one_of({"\n", "\r\n", "\r"}));
  const std::vector<std::pair<std::string, std::string>> choices{
      {lines, "utf-8"},
      {"\xEF\xBB\xBF" + lines, "latin-1"},
      {as_latin1(lines), "latin-1"},
      {as_utf16(lines, false), "utf-16le"},
      {"\xFE\xFF" + as_utf16(lines, true), "UTF-16"}};
  const auto& [encoded, name] = choices[roll.below(choices.size())];
  return {roll.below(4) == 0 ? gzipped(encoded) : encoded, ", 'encoding': '" + name + "'"};
}

std::string random_line(const std::vector<std::string>& cells, std::size_t turn,
                        const std::string& separator, dice& roll) {
  std::vector<std::string> written;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    std::string cell = cells[(place + turn) % cells.size()];
    if (cell.find_first_of(separator + "\n") != std::string::npos || cell.starts_with('"') ||
        roll.below(4) == 0)
      cell = fmt::format("\"{}\"", replace_all(cell, "\"", "\"\""));
    written.push_back(fmt::format("{}{}{}", roll.one_of({"", " "}), cell, roll.one_of({"", "  "})));
  }
  return fmt::format("{}{}", fmt::join(written, separator), roll.one_of({"\n", "\n", "\n\n"}));
}

TEST_F(text, random_tables_in_random_dialects_read_back_equal) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    dice roll(seed);
    const std::string separator = roll.one_of({",", "\t", ";", "|"});
    const std::string mark = separator == ";" ? roll.one_of({".", ","}) : ".";
    const std::size_t turn = roll.below(3);
    std::string content = random_line({"Y", "x", "K"}, turn, separator, roll);
    std::vector<std::pair<std::string, std::string>> rows(1 + roll.below(12));
    for (auto& [number, category] : rows) {
      number = roll.one_of({"", "?", fmt::format("{}.25", roll.below(99)), "-7"});
      for (std::size_t left = roll.below(5); left > 0; --left)
        category += roll.one_of({"a", "ä", ",", ";", "|", "\"", "b\nc", "d e", "f\tg", "#"});
      content +=
          random_line({"0", replace_all(number, ".", mark), category}, turn, separator, roll);
    }
    SCOPED_TRACE(content);
    const auto [saved, key] = in_random_encoding(content, roll);
    const job_data data = open(saved, table + key);
    batch expected;
    expected.clear(2);
    for (const auto& [number, category] : rows) {
      using cell = std::pair<std::string_view, std::string_view>;
      data.preprocessing->append({std::vector<cell>{{"x", number}, {"k", category}}}, expected);
    }
    ASSERT_EQ(lines_of(data.train), lines_of(expected));
  }
}

TEST_F(text, random_features_read_back_equal) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    dice roll(seed);
    const bool fields = seed % 2 == 0;
    std::string content;
    std::vector<std::string> expected(1 + roll.below(8), "1*1");
    for (std::string& line : expected) {
      std::string entries;
      for (std::size_t field = 0, index = 0, left = 1 + roll.below(5); left > 0; --left) {
        field += fields ? roll.below(2) : 0;
        index += 1 + roll.below(std::size_t{1} << roll.below(60));
        const std::string entry = fmt::format("{}:{}", index, roll.one_of({"1", "-2.5", "1e-05"}));
        line += fmt::format(" {}:{}", field, entry);
        entries.insert(
            roll.below(2) * entries.size(),
            roll.one_of({" ", "\t", "  "}) + (fields ? fmt::format("{}:{}", field, entry) : entry));
      }
      content +=
          roll.one_of({"1", "+1 qid:2", "\n# ä\n1.0"}) + entries + roll.one_of({"\n", " #ä\n"});
    }
    const auto [saved, key] = in_random_encoding(content, roll);
    ASSERT_EQ(lines_of(open(saved, (fields ? libffm : libsvm) + key).train), expected) << content;
  }
}

TEST_F(text, damaged_files_are_refused_or_read_alike_by_scan_and_stream) {
  const std::vector<std::pair<std::string, std::string>> originals{
      {"y,x,k\n1,2.5,\"a\nb\"\n0,,ä\n1,3,\"c\"\"\"\n0,4,d\n", table},
      {"1;2,5;a\n0;3;b\n1;4;c\n", "'format': 'csv', 'label': 0, 'weight': 1, 'categorical': 2"},
      {"1 qid:1 1:2 5:1e3 # c\n0 2:1\n1 3:1\n", libsvm},
      {"1 0:1:2 1:5:1\n0 1:2:1\n1 0:3:1\n", libffm}};
  int read = 0;
  for (std::uint64_t seed = 0; seed < 800; ++seed) {
    dice roll(seed);
    auto [content, keys] = originals[seed % originals.size()];
    for (std::size_t left = 1 + roll.below(4); left > 0; --left) {
      content.replace(roll.below(content.size()), roll.below(3),
                      roll.one_of({"", "\"", "\n", "\r", ",", ";", ":", " ", "0", "\xEF\xBB\xBF",
                                   std::string(1, static_cast<char>(roll.below(256)))}));
    }
    SCOPED_TRACE(content);
    job_data data;
    try {
      data = open(content, keys + ", 'max_bad_rows': 3", {label_kind::number});
    } catch (const error& refused) {
      ASSERT_EQ(refused.kind(), error_kind::bad_input) << refused.what();
      continue;
    }
    ++read;
    ASSERT_EQ(lines_of(data.train),
              stream(data, content, {true, {}, keys_of("'max_bad_rows': 3")}));
  }
  EXPECT_GT(read, 400);
}

TEST_F(text, damaged_preprocessing_is_refused_or_usable) {
  const std::string content = "y,x,k\n1,2,a\n0,3,b\n";
  const std::string saved =
      open(content, columns + ", 'numeric_transform': 'standardize'").preprocessing->to_json();
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    dice roll(seed);
    std::string damaged = saved;
    damaged.replace(roll.below(saved.size()), roll.below(12),
                    roll.one_of({"", "0", "-1", "\"", "[]"}));
    try {
      batch rows;
      std::vector<std::string> kept;
      load_preprocessor(damaged)->open({folder / train_file}, {true})->next(9, rows, kept);
      EXPECT_EQ(rows.rows, 2) << damaged;
    } catch (const error& refused) {
      EXPECT_EQ(refused.kind(), error_kind::bad_input) << damaged;
    }
  }
}

}  // namespace
}  // namespace troupe::internal
