#include "learning/tables/row_copy.hpp"

#include <algorithm>
#include <cstring>

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

template <bool adds, std::size_t count>
[[gnu::always_inline]] inline void move_floats(const float* __restrict from, float* __restrict to) {
  if constexpr (adds) {
#pragma omp simd
    for (std::size_t index = 0; index < count; ++index)
      to[index] += from[index];
  } else {
    std::memcpy(to, from, count * sizeof(float));
  }
}

/// `from` and `to` give where a row begins, from its number and width. Rows are so short that a
/// call of memcpy, or the start of a vectorised loop, would cost more than the move.
template <bool adds, class From, class To>
[[gnu::always_inline]] inline void move_rows(std::size_t rows, std::size_t dim, From from, To to) {
  if (dim == 1) {
#pragma GCC unroll 4
    for (std::size_t row = 0; row < rows; ++row)
      move_floats<adds, 1>(from(row, 1), to(row, 1));
    return;
  }
  for (std::size_t row = 0; row < rows; ++row) {
    const float* const source = from(row, dim);
    float* const target = to(row, dim);
    std::size_t column = 0;
    for (; column + 8 <= dim; column += 8)
      move_floats<adds, 8>(source + column, target + column);
    if (column == dim)
      continue;
    if ((dim & 4U) != 0)
      move_floats<adds, 4>(source + column, target + column);
    if ((dim & 2U) != 0)
      move_floats<adds, 2>(source + column + (dim & 4U), target + column + (dim & 4U));
    if ((dim & 1U) != 0)
      move_floats<adds, 1>(source + dim - 1, target + dim - 1);
  }
}

template <class Float>
auto in_order(Float* rows) {
  return [rows](std::size_t row, std::size_t dim) { return rows + row * dim; };
}

template <class Float>
auto at_places(Float* rows, const std::uint32_t* places) {
  return [rows, places](std::size_t row, std::size_t dim) { return rows + places[row] * dim; };
}

auto in_records(float* const* records, std::size_t offset) {
  return [records, offset](std::size_t row, std::size_t /*dim*/) { return records[row] + offset; };
}

}  // namespace

TROUPE_VECTORISED_WHOLE std::uint32_t last_place(std::span<const std::uint32_t> places) {
  std::uint32_t last = 0;
  for (const std::uint32_t place : places)
    last = std::max(last, place);
  return last;
}

TROUPE_VECTORISED_WHOLE void gather_rows(std::span<const float> rows,
                                         std::span<const std::uint32_t> places, std::size_t dim,
                                         std::span<float> out) {
  move_rows<false>(places.size(), dim, at_places(rows.data(), places.data()), in_order(out.data()));
}

TROUPE_VECTORISED_WHOLE void scatter_rows(std::span<const float> rows,
                                          std::span<const std::uint32_t> places, std::size_t dim,
                                          std::span<float> out) {
  move_rows<false>(places.size(), dim, in_order(rows.data()), at_places(out.data(), places.data()));
}

TROUPE_VECTORISED_WHOLE void add_rows(std::span<const float> rows,
                                      std::span<const std::uint32_t> places, std::size_t dim,
                                      std::span<float> sums) {
  move_rows<true>(places.size(), dim, in_order(rows.data()), at_places(sums.data(), places.data()));
}

TROUPE_VECTORISED_WHOLE void read_records(std::span<float* const> records, std::size_t offset,
                                          std::size_t dim, float* rows) {
  move_rows<false>(records.size(), dim, in_records(records.data(), offset), in_order(rows));
}

TROUPE_VECTORISED_WHOLE void write_records(std::span<float* const> records, std::size_t offset,
                                           std::size_t dim, const float* rows) {
  move_rows<false>(records.size(), dim, in_order(rows), in_records(records.data(), offset));
}

TROUPE_VECTORISED_WHOLE void gather_records(std::span<float* const> records,
                                            std::span<const std::uint32_t> places,
                                            std::size_t offset, std::size_t dim, float* rows) {
  const auto in_record = [=](std::size_t row, std::size_t /*dim*/) {
    return records[places[row]] + offset;
  };
  move_rows<false>(places.size(), dim, in_record, in_order(rows));
}

TROUPE_VECTORISED_WHOLE void gather_keyed(std::span<const keyed_record> records, std::size_t dim,
                                          float* rows) {
  const auto in_record = [=](std::size_t row, std::size_t /*dim*/) { return records[row].words; };
  move_rows<false>(records.size(), dim, in_record, in_order(rows));
}

}  // namespace troupe::internal
