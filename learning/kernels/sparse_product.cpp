// Each element of the left factor that is not zero adds one row of a panel to a tile. That takes a
// load for each multiply-add, so the panel must stay in the first cache while all rows pass by.

#include <bit>
#include <cstring>

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/tiled_product.hpp"
#include "learning/kernels/vector_unit.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace troupe::internal {
namespace {

constexpr std::size_t most_listed_rows = 512;
/// A column's number must fit a byte.
constexpr std::size_t most_listed_columns = 256;

/// Appends the nonzeros of a row that is a multiple of 8 long, and returns their count. It may
/// write as many elements as the row has.
std::size_t list_nonzeros(std::span<const float> row, float* values, std::uint8_t* columns) {
  std::size_t count = 0;
  for (std::size_t column = 0; column < row.size(); ++column) {
    values[count] = row[column];
    columns[count] = static_cast<std::uint8_t>(column);
    count += row[column] != 0 ? 1 : 0;
  }
  return count;
}

#if defined(__x86_64__)

/// For each byte, the places of its set bits, one in each byte of a word.
constexpr std::array<std::uint64_t, 256> places_of_bits = [] {
  std::array<std::uint64_t, 256> table{};
  for (unsigned bits = 1; bits < table.size(); ++bits)
    table[bits] = table[bits & (bits - 1)] << 8U | static_cast<unsigned>(std::countr_zero(bits));
  return table;
}();

[[gnu::target("avx2")]] std::size_t list_nonzeros_by_eights(std::span<const float> row,
                                                            float* values, std::uint8_t* columns) {
  std::size_t count = 0;
  for (std::size_t first = 0; first < row.size(); first += 8) {
    const __m256 eight = _mm256_loadu_ps(&row[first]);
    const auto kept = static_cast<unsigned>(
        _mm256_movemask_ps(_mm256_cmp_ps(eight, _mm256_setzero_ps(), _CMP_NEQ_UQ)));
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&places_of_bits[kept]));
    _mm256_storeu_ps(values + count, _mm256_permutevar8x32_ps(eight, order));
    const std::uint64_t places = places_of_bits[kept] + first * 0x0101'0101'0101'0101;
    std::memcpy(columns + count, &places, sizeof places);
    count += std::popcount(kept);
  }
  return count;
}

#endif

/// One thread's lists of a left factor's nonzeros.
class nonzero_lister {
 public:
  /// The result lasts until the next call.
  nonzero_rows list(const matrix_view& left) {
    const std::size_t rows = left.rows();
    const std::size_t width = (left.columns() + 7) / 8 * 8;
    float* const strip = strip_.room_for(strip_rows * width).data();
    std::uint32_t* const ends = ends_.room_for(rows).data();
    float* const values = values_.room_for(rows * width).data();
    std::uint8_t* const columns = columns_.room_for(rows * width).data();
    std::size_t count = 0;
    const auto list_block = [&](const row_block& block, std::size_t before) {
      for (std::size_t row = 0; row < block.rows; ++row) {
        count +=
            list_row_({block.first + row * block.stride, width}, values + count, columns + count);
        ends[before + row] = static_cast<std::uint32_t>(count);
      }
    };
    if (!left.is_transposed() && left.columns() == width) {
      left.for_each_block(list_block);
    } else {
      for_each_part(rows, strip_rows, 8, [&](range part) {
        pack_panel(left.with_rows(part), width, strip);
        list_block({strip, width, part.count, width}, part.first);
      });
    }
    return {rows, ends, values, columns};
  }

 private:
  static constexpr std::size_t strip_rows = 32;

#if defined(__x86_64__)
  decltype(&list_nonzeros) list_row_ =
      chosen_vector_unit() < vector_unit::avx2 ? list_nonzeros : list_nonzeros_by_eights;
#else
  decltype(&list_nonzeros) list_row_ = list_nonzeros;
#endif
  buffer<float> strip_;
  buffer<std::uint32_t> ends_;
  buffer<float> values_;
  buffer<std::uint8_t> columns_;
};

/// For as many rows and terms as one list holds.
void multiply_listed(const tiled_product& product) {
  static thread_local nonzero_lister lister;
  static thread_local buffer<float> room;
  const product_tiles& tiles = *product.tiles;
  const nonzero_rows left = lister.list(product.left);
  const std::size_t widest = product_tiles::sparse_vectors * tiles.lanes;
  float* const panel = room.room_for(widest * product.depth()).data();
  for_each_part(product.columns(), widest, tiles.lanes, [&](range columns) {
    const tiled_product part = product.with_columns(columns);
    const std::size_t vectors = tiles.vectors_for(columns.count);
    const std::size_t width = vectors * tiles.lanes;
    pack_panel(part.right, width, panel);
    if (!tiles.sparse[vectors - 1](
            {left, {panel, width, 0, part.depth(), columns.count}, part.target}))
      multiply_densely(part);
  });
}

}  // namespace

void multiply_sparsely(const tiled_product& product) {
  const product_tiles& tiles = *product.tiles;
  const std::size_t width =
      std::min(tiles.vectors_for(product.columns()), product_tiles::sparse_vectors) * tiles.lanes;
  const std::size_t longest =
      std::min(product_tiles::sparse_panel_values / width / 8 * 8, most_listed_columns);
  for_each_part(product.rows(), most_listed_rows, 8, [&](range rows) {
    for_each_part(product.depth(), longest, 8,
                  [&](range terms) { multiply_listed(product.with_rows(rows).with_terms(terms)); });
  });
}

}  // namespace troupe::internal
