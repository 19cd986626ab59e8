#pragma once

// Moves rows of `dim` floats between a list and the places that its keys have in another.

#include <cstddef>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// Row i of `out` becomes row `places[i]` of `rows`.
void gather_rows(std::span<const float> rows, std::span<const std::uint32_t> places,
                 std::size_t dim, std::span<float> out);

/// Row i of `rows` is added to row `places[i]` of `sums`.
void add_rows(std::span<const float> rows, std::span<const std::uint32_t> places, std::size_t dim,
              std::span<float> sums);

}  // namespace troupe::internal
