#include "learning/tables/page_arena.hpp"

#include <linux/mman.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <new>

namespace troupe::internal {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// Bounds the time to find a hole, after much has been given back.
constexpr int most_holes_compared = 256;

std::size_t whole_huge_pages(std::size_t bytes) {
  return (bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes;
}

/// Only an aligned range can get a huge page, so it maps more and trims both ends.
std::byte* map_aligned(std::size_t bytes) {
  void* const mapped = ::mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t before = whole_huge_pages(address) - address;
  std::byte* const start = static_cast<std::byte*>(mapped) + before;
  if (before > 0)
    ::munmap(mapped, before);
  ::munmap(start + bytes, huge_page_bytes - before);
  return start;
}

/// A system may decline any of this advice, which costs only speed.
void move_to_huge_pages(std::byte* start, std::size_t bytes) {
  ::madvise(start, bytes, MADV_HUGEPAGE);
#ifdef MADV_COLLAPSE
  // Otherwise the kernel gets round to it within minutes.
  ::madvise(start, bytes, MADV_COLLAPSE);
#endif
}

}  // namespace

void page_arena::unmapper::operator()(std::byte* start) const {
  ::munmap(start, bytes);
}

std::byte* page_arena::take(std::size_t bytes) {
  if (holes_by_size_.empty() || holes_by_size_.rbegin()->first < bytes)
    add_region(bytes);
  auto hole = holes_by_size_.lower_bound({bytes, nullptr});
  auto lowest = hole;
  for (int seen = 0; seen < most_holes_compared && hole != holes_by_size_.end(); ++seen, ++hole)
    lowest = hole->second < lowest->second ? hole : lowest;
  const auto [size, start] = *lowest;
  remove_hole(holes_.find(start));
  if (size > bytes)
    add_hole(start + bytes, size - bytes);
  used_bytes_ += bytes;
  return start;
}

void page_arena::give_back(std::byte* start, std::size_t bytes) {
  used_bytes_ -= bytes;
  const auto region = std::prev(regions_.upper_bound(start));
  const std::size_t region_bytes = region->second.get_deleter().bytes;
  if (const auto next = holes_.find(start + bytes);
      next != holes_.end() && next->first != region->first + region_bytes) {
    bytes += next->second;
    remove_hole(next);
  }
  if (auto hole = holes_.lower_bound(start); hole != holes_.begin() && start != region->first) {
    if (--hole; hole->first + hole->second == start) {
      start = hole->first;
      bytes += hole->second;
      remove_hole(hole);
    }
  }
  if (bytes < region_bytes || regions_.size() == 1) {
    add_hole(start, bytes);
    return;
  }
  mapped_bytes_ -= region_bytes;
  regions_.erase(region);
}

void page_arena::add_region(std::size_t least_bytes) {
  // Regions grow with the arena, since a process may have only so many mappings.
  const std::size_t bytes = whole_huge_pages(std::max(least_bytes, mapped_bytes_ / 32));
  std::unique_ptr<std::byte, unmapper> region(map_aligned(bytes), {bytes});
  std::byte* const start = region.get();
  if (!has_huge_pages_ && !regions_.empty()) {
    move_to_huge_pages(regions_.begin()->first, mapped_bytes_);
    has_huge_pages_ = true;
  }
  ::madvise(start, bytes, has_huge_pages_ ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  regions_.emplace(start, std::move(region));
  mapped_bytes_ += bytes;
  add_hole(start, bytes);
}

void page_arena::add_hole(std::byte* start, std::size_t bytes) {
  holes_.emplace(start, bytes);
  holes_by_size_.emplace(bytes, start);
}

void page_arena::remove_hole(holes_by_start::iterator hole) {
  holes_by_size_.erase({hole->second, hole->first});
  holes_.erase(hole);
}

}  // namespace troupe::internal
