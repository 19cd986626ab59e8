#pragma once

// The innermost loops of a matrix product. A *tile* is a part of the result that stays in registers
// while its terms are added. A *panel* is the columns of the right factor that one tile reads.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace troupe::internal {

/// Where a product's sums start, and where they go.
struct product_target {
  float* out = nullptr;
  std::size_t stride = 0;
  /// Null for zeros, a row with `start_stride` 0 for a bias, or `out` itself to add to that.
  const float* start = nullptr;
  std::size_t start_stride = 0;

  product_target from(std::size_t row, std::size_t column) const {
    return {out + row * stride + column, stride,
            start == nullptr ? nullptr : start + row * start_stride + column, start_stride};
  }

  product_target continued() const { return {out, stride, out, stride}; }
};

/// `bias` may be empty.
inline product_target starting_at(std::span<const float> bias, float* out, std::size_t stride) {
  return {out, stride, bias.empty() ? nullptr : bias.data()};
}

/// Panels side by side. Their rows may be read up to a whole number of vectors.
struct panel_set {
  const float* first = nullptr;
  std::size_t row_stride = 0;
  std::size_t panel_stride = 0;
  std::size_t depth = 0;
  std::size_t columns = 0;
};

/// Rows of the left factor times panels, in tiles that are all of one height and as many vectors.
struct dense_tiles_task {
  std::size_t rows = 0;
  const float* left = nullptr;
  std::size_t row_stride = 0;
  std::size_t term_stride = 0;
  panel_set right;
  product_target target;
};

/// The elements of some rows that are not zero, row after row.
struct nonzero_rows {
  std::size_t rows = 0;
  /// For each row, where its elements end.
  const std::uint32_t* ends = nullptr;
  const float* values = nullptr;
  const std::uint8_t* columns = nullptr;
};

/// Such rows times one panel, whose own rows lie one after another. A tile is one row high.
struct sparse_tiles_task {
  nonzero_rows left;
  panel_set right;
  product_target target;
};

/// The loops for one instruction set.
struct product_tiles {
  static constexpr std::size_t dense_rows = 6;
  static constexpr std::size_t most_dense_vectors = 4;
  static constexpr std::size_t sparse_vectors = 8;

  /// The floats in a vector, and the vectors across a whole dense tile.
  std::size_t lanes = 0;
  std::size_t dense_vectors = 0;
  /// By the tile's vectors less one, and then its rows less one.
  std::array<std::array<void (*)(const dense_tiles_task&), dense_rows>, most_dense_vectors> dense{};
  /// By the tile's vectors less one. They do nothing and return false if the panel may hold a
  /// value that is not finite, since zero times that is not zero.
  std::array<bool (*)(const sparse_tiles_task&), sparse_vectors> sparse{};

  /// How many values of a panel the first cache holds.
  static constexpr std::size_t sparse_panel_values = 8192;

  std::size_t vectors_for(std::size_t columns) const { return (columns + lanes - 1) / lanes; }
};

/// Those for this CPU.
const product_tiles& chosen_product_tiles();

}  // namespace troupe::internal
