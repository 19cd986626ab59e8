#include "learning/base/file_io.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Makes writes beyond a size fail part of the way through, as they do on a full disk.
class file_size_limit {
 public:
  explicit file_size_limit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  file_size_limit(const file_size_limit&) = delete;
  file_size_limit& operator=(const file_size_limit&) = delete;
  ~file_size_limit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit previous_{};
};

/// The descriptors that this process has open on `file`.
std::vector<int> descriptors_of(const std::filesystem::path& file) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (std::filesystem::equivalent(entry.path(), file, ignored))
      found.push_back(std::stoi(entry.path().filename()));
  }
  return found;
}

TEST(file_io, maps_what_was_written) {
  const scratch_folder folder;
  file_writer first(folder.write("file", "an older and longer content"));
  first.write("one ");
  file_writer moved = std::move(first);
  moved.write(std::as_bytes(std::span{"two"}));
  moved.sync_and_close();
  sync_folder(folder.path());
  const mapped_file mapped(folder / "file");
  std::filesystem::remove(folder / "file");
  EXPECT_EQ(mapped.text(), std::string_view("one two\0", 8));
  EXPECT_EQ(mapped.bytes().size(), 8U);
}

TEST(file_io, a_copy_in_memory_or_on_disk_outlives_whatever_happens_to_its_file) {
  const scratch_folder folder;
  const std::string content(3'000'001, 'a');
  for (const std::size_t most_in_memory : {content.size(), content.size() - 1}) {
    const mapped_file copy = mapped_file::copy_of(folder.write("file", content), most_in_memory);
    folder.write("file", "b");
    copy.release(copy.bytes());
    EXPECT_TRUE(copy.text() == content);
  }
}

TEST(file_io, copies_no_file_that_changes_meanwhile) {
  const scratch_folder folder;
  const auto file = folder.write("file", std::string(3'000'001, 'a'));
  const auto cut_short = [&](std::string_view) { folder.write("file", "b"); };
  EXPECT_THAT(error_from([&] { mapped_file::copy_of(file, 0, cut_short); }),
              HasSubstr("was changed while it was read"));
}

TEST(file_io, maps_an_empty_file) {
  const scratch_folder folder;
  EXPECT_TRUE(mapped_file(folder.write("empty", "")).bytes().empty());
}

TEST(file_io, reads_only_regular_files) {
  const scratch_folder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const auto refusal = [](const auto& file) { return error_from([&] { mapped_file{file}; }); };
  EXPECT_THAT(refusal(folder / "absent"), AllOf(HasSubstr("absent"), HasSubstr("No such file")));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("is a folder"));
  EXPECT_THAT(refusal(folder / "pipe"), HasSubstr("pipe: is a pipe"));
}

TEST(file_io, writes_only_regular_files) {
  const scratch_folder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const auto& file : {folder / "absent/file", folder / "pipe", folder.path()}) {
    EXPECT_THAT(error_from([&] { file_writer{file}; }, error_kind::failure),
                HasSubstr(file.string() + ": cannot create it"));
  }
}

TEST(file_io, reports_a_write_that_does_not_fit) {
  const scratch_folder folder;
  file_writer writer(folder / "model");
  const auto overfill = [&] {
    const file_size_limit limit(100);
    writer.write(std::string(101, 'x'));
  };
  EXPECT_THAT(error_from(overfill, error_kind::failure),
              HasSubstr("model: cannot write it: File too large"));
}

TEST(file_io, leaves_no_descriptor_to_children_or_behind) {
  const scratch_folder folder;
  {
    file_writer writer(folder / "replaced");
    writer = file_writer(folder / "file");
    const mapped_file mapped(folder / "file");
    const std::vector<int> open = descriptors_of(folder / "file");
    ASSERT_EQ(open.size(), 1U);
    EXPECT_EQ(fcntl(open[0], F_GETFD), FD_CLOEXEC);
    EXPECT_TRUE(descriptors_of(folder / "replaced").empty());
  }
  EXPECT_TRUE(descriptors_of(folder / "file").empty());
}

TEST(file_io, moves_over_an_existing_file) {
  const scratch_folder folder;
  move_into_place(folder.write("staged", "new"), folder.write("final", "old"));
  EXPECT_EQ(contents_of(folder / "final"), "new");
  EXPECT_THAT(error_from([&] { move_into_place(folder / "staged", folder / "final"); },
                         error_kind::failure),
              AllOf(HasSubstr("staged"), HasSubstr("final"), HasSubstr("No such file")));
}

}  // namespace
}  // namespace troupe::internal
