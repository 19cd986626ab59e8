#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <utility>

namespace troupe::internal {

/// Memory that is read at random, on huge pages where the system has them. With small pages, nearly
/// every read of a large table would also miss the TLB.
///
/// It maps regions of whole huge pages. Each piece is cut from a hole at a low address, so that as
/// pieces come and go the higher regions fall free, and are unmapped. The first region stays on
/// small pages until it is full, so that a few pieces take little memory. Pieces that are not given
/// back go with the arena. For one thread at a time.
class page_arena {
 public:
  /// Of unspecified content, and aligned to 32 bytes. `count` is not 0.
  template <class Element>
  Element* allocate(std::size_t count) {
    return reinterpret_cast<Element*>(take(rounded(count * sizeof(Element))));
  }

  template <class Element>
  void deallocate(Element* start, std::size_t count) {
    give_back(reinterpret_cast<std::byte*>(start), rounded(count * sizeof(Element)));
  }

  /// On huge pages, the holes count too.
  std::size_t memory_bytes() const { return has_huge_pages_ ? mapped_bytes_ : used_bytes_; }

 private:
  struct unmapper {
    std::size_t bytes;
    void operator()(std::byte* start) const;
  };

  using holes_by_start = std::map<std::byte*, std::size_t>;

  static std::size_t rounded(std::size_t bytes) { return (bytes + 31) / 32 * 32; }

  std::byte* take(std::size_t bytes);
  void give_back(std::byte* start, std::size_t bytes);
  void add_region(std::size_t least_bytes);
  void add_hole(std::byte* start, std::size_t bytes);
  void remove_hole(holes_by_start::iterator hole);

  std::map<std::byte*, std::unique_ptr<std::byte, unmapper>> regions_;
  /// No two touch, unless a region begins between them.
  holes_by_start holes_;
  std::set<std::pair<std::size_t, std::byte*>> holes_by_size_;
  std::size_t mapped_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  bool has_huge_pages_ = false;
};

}  // namespace troupe::internal
