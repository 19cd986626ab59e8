#include "actors/runtime/links/shared_ring.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "messages/buffer_pool.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

/// Carries a stream in which each byte follows from its place.
class ring : public testing::Test {
 protected:
  static char byte_at(std::size_t place) { return static_cast<char>(place % 251); }

  std::size_t write(std::size_t count) {
    std::vector<char> bytes(count);
    for (std::size_t index = 0; index < count; ++index)
      bytes[index] = byte_at(written + index);
    const std::span<const char> all(bytes);
    const std::size_t taken =
        writer.write(std::array{all.first(count / 3), all.subspan(count / 3)});
    written += taken;
    return taken;
  }

  std::size_t read() {
    const std::size_t before = seen;
    for (const std::span<const char> piece : reader.peek()) {
      for (const char byte : piece)
        wrong += byte != byte_at(seen++) ? 1 : 0;
    }
    reader.consume(seen - before);
    return seen - before;
  }

  ring_layout& layout() { return *memory.writable<ring_layout>().data(); }

  buffer_pool pool{std::size_t{1} << 20U};
  payload memory = pool.allocate<ring_layout>(1);
  ring_writer writer{memory};
  ring_reader reader{memory};
  std::size_t written = 0;
  std::size_t seen = 0;
  std::size_t wrong = 0;
};

TEST_F(ring, wraps_and_takes_only_what_fits) {
  for (int lap = 0; lap < 3; ++lap) {
    EXPECT_FALSE(reader.may_have_bytes());
    EXPECT_EQ(write(1000), 1000U);
    EXPECT_EQ(read(), 1000U);
    EXPECT_EQ(write(4 * ring_layout::capacity), ring_layout::capacity);
    EXPECT_FALSE(writer.may_have_room());
    EXPECT_EQ(write(1), 0U);
    EXPECT_EQ(read(), ring_layout::capacity);
  }
  EXPECT_EQ(wrong, 0U);
}

/// Stands for the socket: a wake-up stays until it is taken.
class wake_ups {
 public:
  void give() {
    const std::lock_guard lock(mutex_);
    is_given_ = true;
    given_.notify_one();
  }

  bool await() {
    std::unique_lock lock(mutex_);
    return given_.wait_for(lock, std::chrono::seconds(30),
                           [this] { return std::exchange(is_given_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable given_;
  bool is_given_ = false;
};

TEST_F(ring, loses_no_wake_up_in_either_direction) {
  // Small writes meet a reader that is falling asleep, and large ones fill the ring.
  const auto size_of = [](std::size_t message) { return message % 1000 == 0 ? 100'000 : 1; };
  constexpr std::size_t messages = 20'000;
  constexpr std::size_t total = messages + messages / 1000 * 99'999;
  wake_ups for_reader;
  wake_ups for_writer;
  const std::jthread writing([&] {
    for (std::size_t message = 0; message < messages; ++message) {
      for (std::size_t left = size_of(message); left > 0;) {
        writer.want_waking(true);
        left -= write(std::min(left, ring_layout::capacity + 1));
        if (writer.take_wake_request())
          for_reader.give();
        if (left > 0 && !writer.may_have_room() && !for_writer.await())
          return;
      }
      // Without this, the next write would make up for a wake-up that was lost.
      while (layout().reader.bytes_moved != written) {
        writer.want_waking(true);
        if (layout().reader.bytes_moved != written && !for_writer.await())
          return;
      }
    }
  });
  for (;;) {
    reader.want_waking(true);
    read();
    if (reader.take_wake_request())
      for_writer.give();
    if (seen == total)
      break;
    ASSERT_TRUE(for_reader.await()) << "after " << seen << " bytes";
  }
  EXPECT_EQ(wrong, 0U);
}

TEST_F(ring, shows_only_whole_bytes_of_a_writer_that_is_killed) {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    while (::getppid() == parent)
      write(10'000);
    ::_exit(0);
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (seen < 10 * ring_layout::capacity && std::chrono::steady_clock::now() < deadline) {
    if (read() == 0)
      std::this_thread::yield();
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  read();
  EXPECT_GE(seen, 10 * ring_layout::capacity);
  EXPECT_EQ(wrong, 0U);
  EXPECT_FALSE(reader.may_have_bytes());
}

TEST_F(ring, refuses_impossible_counts) {
  write(100);
  read();
  for (const std::uint64_t count : {std::uint64_t{99}, 101 + ring_layout::capacity, UINT64_MAX}) {
    layout().writer.bytes_moved = count;
    EXPECT_THAT(error_from([&] { read(); }, error_kind::failure), testing::HasSubstr("damaged"));
  }
  layout().reader.bytes_moved = UINT64_MAX / 2;
  EXPECT_THROW(write(4 * ring_layout::capacity), error);
}

TEST_F(ring, refuses_memory_of_another_size_or_alignment) {
  EXPECT_THROW(ring_reader{pool.allocate<char>(sizeof(ring_layout) - 1)}, error);
  EXPECT_THROW(ring_reader{pool.allocate<ring_layout>(2).part<char>({8, sizeof(ring_layout)})},
               error);
}

}  // namespace
}  // namespace troupe::internal
