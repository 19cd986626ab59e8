#include "messages/buffer_pool.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <thread>
#include <utility>

namespace troupe::internal {
namespace {

const void* start_of(const payload& data) {
  return data.view<char>().data();
}

TEST(payload, counts_copies_and_parts_but_not_moves) {
  buffer_pool pool;
  payload whole = pool.copy_of<float>(std::array{1.0F, 2.0F, 3.0F, 4.0F});
  EXPECT_TRUE(whole.unique());
  payload part = whole.part<float>({1, 2});
  EXPECT_EQ(part.size(), 8U);
  EXPECT_EQ(part.view<float>().data(), &whole.view<float>()[1]);
  const payload moved = std::move(whole);
  EXPECT_EQ(moved.header()->references, 2U);
  part = moved;
  EXPECT_EQ(moved.header()->references, 2U);
  part = {};
  EXPECT_TRUE(moved.unique());
}

TEST(payload, outlives_its_pool) {
  const payload kept = buffer_pool(1 << 20).copy_of<int>(std::array{7});
  EXPECT_EQ(kept.view<int>()[0], 7);
}

TEST(buffer_pool, gives_aligned_buffers_of_the_size_asked_for) {
  buffer_pool pool;
  EXPECT_TRUE(pool.allocate<float>(0).empty());
  std::vector<payload> held;
  for (const std::size_t size : {1, 63, 64, 65, 1000, 4097, 5'000'001, 3}) {
    held.push_back(pool.allocate<char>(size));
    EXPECT_EQ(held.back().size(), size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(start_of(held.back())) % 64, 0U);
    std::memset(held.back().writable<char>().data(), static_cast<int>(held.size()), size);
  }
  for (std::size_t index = 0; index < held.size(); ++index) {
    EXPECT_TRUE(held[index].unique());
    EXPECT_EQ(held[index].view<std::uint8_t>().front(), index + 1);
    EXPECT_EQ(held[index].view<std::uint8_t>().back(), index + 1);
  }
}

TEST(buffer_pool, reuses_a_buffer_only_when_no_part_of_it_is_held) {
  buffer_pool pool;
  payload whole = pool.allocate<float>(1000);
  const void* const first = start_of(whole);
  payload part = std::exchange(whole, {}).part<float>({10, 1});
  EXPECT_NE(start_of(pool.allocate<float>(1000)), first);
  part = {};
  EXPECT_EQ(start_of(pool.allocate<float>(1000)), first);
  EXPECT_EQ(start_of(pool.allocate<float>(999)), first);
}

TEST(buffer_pool, stops_growing_when_steps_repeat) {
  buffer_pool pool(1 << 16);
  std::vector<payload> last_step;
  std::set<const void*> buffers_seen;
  const auto step = [&] {
    last_step = {pool.allocate<float>(10), pool.allocate<float>(3000), pool.allocate<float>(3000),
                 pool.allocate<float>(100'000)};
    for (const payload& buffer : last_step)
      buffers_seen.insert(start_of(buffer));
  };
  step();
  step();
  const std::size_t settled = buffers_seen.size();
  for (int count = 0; count < 100; ++count)
    step();
  EXPECT_EQ(buffers_seen.size(), settled);
}

TEST(buffer_pool, falls_back_from_shared_to_private_memory) {
  EXPECT_EQ(buffer_pool().shared_region(), nullptr);
  buffer_pool pool(8192);
  ASSERT_NE(pool.shared_region(), nullptr);
  const payload fits = pool.allocate<char>(4096);
  payload too_much = pool.allocate<char>(4096);
  EXPECT_EQ(fits.region(), pool.shared_region());
  EXPECT_NE(too_much.region(), pool.shared_region());
  too_much.writable<char>().back() = 'x';
  EXPECT_EQ(pool.allocate<char>(1024).region(), pool.shared_region());
}

TEST(buffer_pool, never_gives_two_threads_the_same_buffer) {
  buffer_pool pool;
  std::atomic<int> clashes = 0;
  const auto churn = [&](int mark) {
    for (int count = 0; count < 20'000; ++count) {
      payload mine = pool.allocate<int>(16);
      const auto elements = mine.writable<int>();
      std::fill(elements.begin(), elements.end(), mark);
      if (!mine.unique() || std::count(elements.begin(), elements.end(), mark) != 16)
        ++clashes;
    }
  };
  std::thread other(churn, 1);
  churn(2);
  other.join();
  EXPECT_EQ(clashes, 0);
}

TEST(memory_region, opens_through_its_handle_and_outlives_its_owner) {
  auto owned = memory_region::make_shared(8192);
  ASSERT_TRUE(owned);
  const region_handle handle = owned->handle();
  const auto opened = memory_region::open(handle);
  ASSERT_TRUE(opened);
  EXPECT_EQ(opened->bytes().size(), 8192U);
  owned->bytes().back() = std::byte{42};
  owned.reset();
  EXPECT_EQ(opened->bytes().back(), std::byte{42});
  EXPECT_FALSE(memory_region::open(handle));
}

TEST(memory_region, lets_another_process_read_and_release_a_buffer) {
  buffer_pool pool(8192);
  const payload sent = pool.copy_of<int>(std::array{42});
  ASSERT_EQ(sent.region(), pool.shared_region());
  const auto offset = reinterpret_cast<std::byte*>(sent.header()) - sent.region()->bytes().data();
  ++sent.header()->references;
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    const auto region = memory_region::open(sent.region()->handle());
    if (!region)
      ::_exit(1);
    const int value = payload(region, reinterpret_cast<buffer_header*>(&region->bytes()[offset]),
                              region->bytes().subspan(offset + sizeof(buffer_header), sizeof(int)))
                          .view<int>()[0];
    ::_exit(value);
  }
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), 42);
  EXPECT_TRUE(sent.unique());
}

TEST(memory_region, refuses_a_handle_that_is_wrong_in_any_way) {
  const auto owned = memory_region::make_shared(4096);
  const auto other = memory_region::make_shared(4096);
  ASSERT_TRUE(owned && other);
  std::vector<region_handle> wrong(5, owned->handle());
  wrong[0].token ^= 1U;
  wrong[1].boot_id = "another-host";
  wrong[2].boot_id.clear();
  wrong[3].size *= 2;
  wrong[4].descriptor = other->handle().descriptor;
  for (std::size_t index = 0; index < wrong.size(); ++index)
    EXPECT_FALSE(memory_region::open(wrong[index])) << index;
}

}  // namespace
}  // namespace troupe::internal
