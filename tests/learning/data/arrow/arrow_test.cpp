// Scripts stand in for troupe-arrow-reader here. tests/cluster/test_formats.py has the real one.

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "learning/data/arrow/arrow_file.hpp"
#include "learning/data/arrow/reader_pool.hpp"
#include "tests/support/arrow_frames.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using arrow_protocol::frame_kind;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string framed(frame_kind kind, const std::string& content) {
  arrow_protocol::frame_builder frame;
  frame.put(arrow_protocol::frame_header{.kind = kind,
                                         .size = static_cast<std::uint32_t>(content.size())});
  return frame.bytes() + content;
}

std::string end_frame(std::uint64_t rows) {
  arrow_protocol::frame_builder frame;
  frame.put(rows);
  return framed(frame_kind::end, frame.bytes());
}

class arrow_client : public testing::Test {
 protected:
  ~arrow_client() override {
    ::unsetenv("TROUPE_ARROW_READER");
    while (take_idle_reader()) {
    }
  }

  std::filesystem::path script(const std::string& commands) {
    auto file = folder.write(fmt::format("reader-{}", ++scripts), "#!/bin/sh\n" + commands);
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    return file;
  }

  /// The rows that come from a reader which gives the sample's schema, answers the request for rows
  /// with these bytes, and then runs `last`.
  std::uint64_t rows_from(const std::string& answer, const std::string& last = "exec sleep 60") {
    const auto program = script(fmt::format(
        "head -c 12 >/dev/null; cat {} >&0; head -c 40 >/dev/null; cat {} >&0; {}",
        folder.write("schema", framed(frame_kind::schema, sample_schema_frame())).string(),
        folder.write("answer", answer).string(), last));
    ::setenv("TROUPE_ARROW_READER", program.c_str(), 1);
    arrow_file file(folder.write("rows.parquet", "PAR1"), content_stream::origin::regular_file);
    file.start({0, 1}, std::vector<std::uint32_t>{0, 1, 2}, 100);
    std::uint64_t rows = 0;
    for (decoded_batch some; file.next(some);)
      rows += some.rows;
    return rows;
  }

  std::string failure_from(const std::string& answer, const std::string& last = "exec sleep 60") {
    return error_from([&] { rows_from(answer, last); }, error_kind::failure);
  }

  scratch_folder folder;
  int scripts = 0;
  const std::string two_rows = framed(frame_kind::batch, sample_batch_frame());
};

TEST(arrow_frames, give_typed_columns) {
  const std::string frame = sample_batch_frame();
  decoded_batch rows;
  decode_batch(frame, decode_schema(sample_schema_frame()).columns, rows);
  EXPECT_THAT(rows.columns[0].integers, ElementsAre(7, 0));
  EXPECT_THAT(rows.columns[0].nulls, ElementsAre(0, 1));
  EXPECT_THAT(rows.columns[1].texts, ElementsAre("a", "bc", ""));
  EXPECT_THAT(rows.columns[1].ends, ElementsAre(2, 3));
  EXPECT_THAT(rows.columns[2].texts, ElementsAre("ok", "0x00ff"));
  EXPECT_THAT(rows.garbled, ElementsAre(garbled_cell{1, 1}));
}

TEST(arrow_frames, are_refused_if_cut_or_extended) {
  const auto columns = decode_schema(sample_schema_frame()).columns;
  const std::string frame = sample_batch_frame();
  decoded_batch rows;
  for (std::size_t size = 0; size < frame.size(); ++size) {
    EXPECT_THROW(decode_batch(frame.substr(0, size), columns, rows),
                 arrow_protocol::malformed_frame);
  }
  EXPECT_THROW(decode_batch(frame + 'x', columns, rows), arrow_protocol::malformed_frame);
  EXPECT_THROW(decode_schema("\xFF\xFF\xFF\xFF"), arrow_protocol::malformed_frame);
}

TEST_F(arrow_client, takes_the_rows_that_were_announced) {
  EXPECT_EQ(rows_from(two_rows + end_frame(2)), 2U);
}

TEST_F(arrow_client, never_takes_a_death_for_the_end_of_the_rows) {
  EXPECT_THAT(failure_from(two_rows, "kill -KILL $$"),
              AllOf(HasSubstr("rows.parquet"), HasSubstr("signal 9")));
  EXPECT_THAT(failure_from(two_rows, "exit 0"), HasSubstr("exited with status 0"));
  EXPECT_THAT(failure_from(two_rows.substr(0, 20), "echo no libarrow >&2; exit 127"),
              HasSubstr("status 127, and said: no libarrow"));
}

TEST_F(arrow_client, refuses_wrong_answers) {
  EXPECT_THAT(failure_from(end_frame(0)), HasSubstr("too few rows"));
  EXPECT_THAT(failure_from(two_rows + two_rows + end_frame(4)), HasSubstr("too many rows"));
  EXPECT_THAT(failure_from(framed(frame_kind::batch, "x")), HasSubstr("answered wrongly"));
  EXPECT_THAT(failure_from("an older reader's words"), HasSubstr("not of this version"));
}

TEST_F(arrow_client, says_what_to_install) {
  ::setenv("TROUPE_ARROW_READER", (folder / "absent").c_str(), 1);
  EXPECT_THAT(error_from([&] {
                const arrow_file file(folder.write("rows.parquet", "PAR1"),
                                      content_stream::origin::regular_file);
              }),
              AllOf(HasSubstr("rows.parquet"), HasSubstr("troupe-install-arrow")));
}

TEST_F(arrow_client, gives_up_on_a_silent_reader) {
  reader_process reader(script("kill -STOP $$"), std::chrono::milliseconds(1));
  std::string said;
  std::string frame;
  // The script may not have stopped yet.
  for (int tries = 0; tries < 30'000 && !said.ends_with("is stopped"); ++tries)
    said = error_from([&] { reader.receive(frame); }, error_kind::failure);
  EXPECT_THAT(said, AllOf(HasSubstr("has said nothing for 1ms"), HasSubstr("is stopped")));
}

TEST_F(arrow_client, raises_no_signal_on_writing_to_a_dead_reader) {
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  reader_process reader(script("exit 3"));
  EXPECT_THAT(error_from([&] { reader.send(frame_kind::read, std::string(8 << 20, 'x')); },
                         error_kind::failure),
              HasSubstr("exited with status 3"));
  std::signal(SIGPIPE, earlier);
}

}  // namespace
}  // namespace troupe::internal
