#include "learning/tables/page_arena.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace troupe::internal {
namespace {

constexpr std::size_t one_huge_page = std::size_t{2} << 20U;

TEST(page_arena, counts_only_what_is_in_use_while_it_is_small) {
  page_arena arena;
  EXPECT_EQ(arena.memory_bytes(), 0U);
  auto* const first = arena.allocate<float>(3);
  arena.allocate<float>(16);
  EXPECT_EQ(arena.memory_bytes(), 32U + 64U);
  arena.deallocate(first, 3);
  EXPECT_EQ(arena.allocate<float>(8), first);
}

TEST(page_arena, keeps_pieces_apart_and_gives_back_regions_that_are_free) {
  page_arena arena;
  std::mt19937 random(1);
  std::vector<std::span<std::uint32_t>> pieces;
  const auto give_back_one = [&] {
    std::swap(pieces[random() % pieces.size()], pieces.back());
    const std::span<std::uint32_t> piece = pieces.back();
    pieces.pop_back();
    EXPECT_EQ(static_cast<std::size_t>(std::ranges::count(piece, piece.size())), piece.size());
    arena.deallocate(piece.data(), piece.size());
  };
  for (int turn = 0; turn < 1500; ++turn) {
    const std::uint32_t count = turn == 700 ? one_huge_page / 3 : 1 + random() % 6000;
    pieces.emplace_back(arena.allocate<std::uint32_t>(count), count);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(pieces.back().data()) % 32, 0U);
    std::ranges::fill(pieces.back(), count);
    if (random() % 2 == 0)
      give_back_one();
  }
  EXPECT_GT(arena.memory_bytes(), 3 * one_huge_page);
  EXPECT_LE(arena.memory_bytes(), 8 * one_huge_page);
  while (!pieces.empty())
    give_back_one();
  EXPECT_LE(arena.memory_bytes(), 2 * one_huge_page);
}

}  // namespace
}  // namespace troupe::internal
