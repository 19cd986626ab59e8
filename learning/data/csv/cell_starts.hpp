#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace troupe::internal {

/// For each byte, how many clear bits lie below each of its set bits.
template <class Place>
alignas(64) inline constexpr auto clear_bits_below = [] {
  std::array<std::array<Place, 8>, 256> below{};
  for (std::size_t byte = 0; byte < below.size(); ++byte) {
    for (std::size_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1U) == 0)
        continue;
      below[byte][count] = static_cast<Place>(bit - count);
      ++count;
    }
  }
  return below;
}();

/// `ends` has a bit for each of the 64 bytes from `first` on that ends a cell. Lists the places
/// that follow them, and returns the list's end. It needs room for 64.
template <class Place>
[[gnu::always_inline]] inline Place* list_cell_starts(std::uint64_t ends, std::size_t first,
                                                      Place* out) {
  using eight_places [[gnu::vector_size(8 * sizeof(Place))]] = Place;
  eight_places offset = eight_places{1, 2, 3, 4, 5, 6, 7, 8} + static_cast<Place>(first);
  // Writing eight places for each eight bytes costs less than a branch for each cell.
  for (std::size_t bit = 0; bit < 64; bit += 8, offset += 8) {
    const std::uint64_t byte = ends >> bit & 0xFFU;
    eight_places places;
    std::memcpy(&places, &clear_bits_below<Place>[byte], sizeof places);
    places += offset;
    std::memcpy(out, &places, sizeof places);
    out += std::popcount(byte);
  }
  return out;
}

}  // namespace troupe::internal
