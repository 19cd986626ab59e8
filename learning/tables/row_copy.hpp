#pragma once

// Moves rows of `dim` floats between a list and the places that its keys have in another, or the
// records that they have in a table.

#include <cstddef>
#include <cstdint>
#include <span>

#include "learning/tables/key_sort.hpp"

namespace troupe::internal {

/// The highest of them, or 0.
std::uint32_t last_place(std::span<const std::uint32_t> places);

/// Row i of `out` becomes row `places[i]` of `rows`.
void gather_rows(std::span<const float> rows, std::span<const std::uint32_t> places,
                 std::size_t dim, std::span<float> out);

/// Row i of `rows` becomes row `places[i]` of `out`.
void scatter_rows(std::span<const float> rows, std::span<const std::uint32_t> places,
                  std::size_t dim, std::span<float> out);

/// Row i of `rows` is added to row `places[i]` of `sums`.
void add_rows(std::span<const float> rows, std::span<const std::uint32_t> places, std::size_t dim,
              std::span<float> sums);

/// Row i of `rows` is copied from, or to, the words of record i that begin at `offset`.
void read_records(std::span<float* const> records, std::size_t offset, std::size_t dim,
                  float* rows);
void write_records(std::span<float* const> records, std::size_t offset, std::size_t dim,
                   const float* rows);

/// The same from record `places[i]`.
void gather_records(std::span<float* const> records, std::span<const std::uint32_t> places,
                    std::size_t offset, std::size_t dim, float* rows);

/// Row i of `rows` becomes the first `dim` words of record i.
void gather_keyed(std::span<const keyed_record> records, std::size_t dim, float* rows);

}  // namespace troupe::internal
