#pragma once

// The loops of `product_tiles`, for any `Unit` that has the members of `portable_unit`. Vectors go
// by reference, because how they go by value depends on the caller's instruction set.

#include <algorithm>
#include <cstring>
#include <utility>

#include "learning/base/vectorised.hpp"
#include "learning/kernels/product_tiles.hpp"

namespace troupe::internal {

/// For any CPU. It rounds each product before it adds it.
template <class Vector>
struct portable_unit {
  using vector = Vector;

  static void spread(vector& out, const float* value) { out = *value - vector{}; }

  static void multiply_add(vector& sum, const vector& left, const vector& right) {
    sum += left * right;
  }

  /// These two touch only the first `count` floats.
  static void load_first(vector& out, const float* from, std::size_t count) {
    vector loaded{};
    std::memcpy(&loaded, from, count * sizeof(float));
    out = loaded;
  }
  static void store_first(float* to, const vector& values, std::size_t count) {
    const vector stored = values;
    std::memcpy(to, &stored, count * sizeof(float));
  }

  /// Compiles `Loop` for this unit.
  template <auto Loop, class Task>
  static auto run(const Task& task) {
    return Loop(task);
  }
};

/// One row of a tile.
template <class Unit, std::size_t Vectors>
class tile_row {
 public:
  using vector = typename Unit::vector;
  static constexpr std::size_t lanes = sizeof(vector) / sizeof(float);
  static constexpr std::size_t width = Vectors * lanes;

  /// Takes `columns` values, which end within the last vector or beyond it, or zeros for null.
  [[gnu::always_inline]] void load(const float* from, std::size_t columns = width) {
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Vectors; ++index) {
      vector loaded{};
      if (from != nullptr && index + 1 == Vectors && columns < width)
        Unit::load_first(loaded, from + index * lanes, columns - index * lanes);
      else if (from != nullptr)
        std::memcpy(&loaded, from + index * lanes, sizeof loaded);
      sums_[index] = loaded;
    }
  }

  [[gnu::always_inline]] void add_scaled(const float* factor, const float* row) {
    vector spread;
    Unit::spread(spread, factor);
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Vectors; ++index) {
      vector values;
      std::memcpy(&values, row + index * lanes, sizeof values);
      Unit::multiply_add(sums_[index], spread, values);
    }
  }

  [[gnu::always_inline]] void store(float* to, std::size_t columns) const {
#pragma GCC unroll 16
    for (std::size_t index = 0; index < Vectors; ++index) {
      // This turns -0 into 0. A skipped term could change no other bit of a sum.
      const vector sum = sums_[index] + 0.0F;
      if (index + 1 == Vectors && columns < width)
        Unit::store_first(to + index * lanes, sum, columns - index * lanes);
      else
        std::memcpy(to + index * lanes, &sum, sizeof sum);
    }
  }

 private:
  std::array<vector, Vectors> sums_;
};

/// The tile at row `top`, and in the panel of this number.
template <class Row, std::size_t Rows>
[[gnu::always_inline]] inline void multiply_dense_tile(const dense_tiles_task& task,
                                                       std::size_t top, std::size_t panel) {
  const float* const left = task.left + top * task.row_stride;
  const float* const right = task.right.first + panel * task.right.panel_stride;
  const product_target target = task.target.from(top, panel * Row::width);
  const std::size_t columns = task.right.columns - panel * Row::width;
  std::array<Row, Rows> tile;
#pragma GCC unroll 16
  for (std::size_t row = 0; row < Rows; ++row)
    tile[row].load(target.from(row, 0).start, columns);
#pragma GCC unroll 2
  for (std::size_t term = 0; term < task.right.depth; ++term) {
#pragma GCC unroll 16
    for (std::size_t row = 0; row < Rows; ++row) {
      tile[row].add_scaled(left + term * task.term_stride + row * task.row_stride,
                           right + term * task.right.row_stride);
    }
  }
#pragma GCC unroll 16
  for (std::size_t row = 0; row < Rows; ++row)
    tile[row].store(target.from(row, 0).out, columns);
}

template <class Unit, std::size_t Rows, std::size_t Vectors>
[[gnu::always_inline]] inline void multiply_dense_tiles(const dense_tiles_task& given) {
  using row_type = tile_row<Unit, Vectors>;
  // A copy, which the compiler knows that no store changes.
  const dense_tiles_task task = given;
  for (std::size_t top = 0; top < task.rows; top += Rows) {
    for (std::size_t panel = 0; panel * row_type::width < task.right.columns; ++panel)
      multiply_dense_tile<row_type, Rows>(task, top, panel);
  }
}

/// Whether the sums of a panel's columns are finite, as they are not if any of its values is not.
template <class Row>
[[gnu::always_inline]] inline bool has_finite_sums(const panel_set& panel) {
  constexpr float one = 1;
  Row sums;
  sums.load(nullptr);
  for (std::size_t term = 0; term < panel.depth; ++term)
    sums.add_scaled(&one, panel.first + term * Row::width);
  std::array<float, Row::width> stored;
  sums.store(stored.data(), stored.size());
  finite_check check;
  for (const float sum : stored)
    check.see(sum);
  return check.passed();
}

template <class Unit, std::size_t Vectors>
[[gnu::always_inline]] inline bool multiply_sparse_tiles(const sparse_tiles_task& given) {
  using row_type = tile_row<Unit, Vectors>;
  const sparse_tiles_task task = given;
  if (!has_finite_sums<row_type>(task.right))
    return false;
  std::size_t index = 0;
  for (std::size_t row = 0; row < task.left.rows; ++row) {
    const float* const ahead = task.target.from(std::min(row + 2, task.left.rows - 1), 0).out;
#pragma GCC unroll 16
    for (std::size_t column = 0; column < row_type::width; column += 16)
      __builtin_prefetch(ahead + std::min(column, task.right.columns - 1), 1);
    const product_target target = task.target.from(row, 0);
    row_type tile;
    tile.load(target.start, task.right.columns);
    for (const std::size_t end = task.left.ends[row]; index < end; ++index) {
      tile.add_scaled(task.left.values + index,
                      task.right.first + task.left.columns[index] * row_type::width);
    }
    tile.store(target.out, task.right.columns);
  }
  return true;
}

template <class Unit, std::size_t DenseVectors>
product_tiles make_product_tiles() {
  constexpr std::size_t rows = product_tiles::dense_rows;
  product_tiles tiles{tile_row<Unit, 1>::lanes, DenseVectors};
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    ((tiles.dense[Index / rows][Index % rows] =
          Unit::template run<multiply_dense_tiles<Unit, Index % rows + 1, Index / rows + 1>,
                             dense_tiles_task>),
     ...);
  }
  (std::make_index_sequence<DenseVectors * rows>{});
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    tiles.sparse = {
        Unit::template run<multiply_sparse_tiles<Unit, Index + 1>, sparse_tiles_task>...};
  }
  (std::make_index_sequence<product_tiles::sparse_vectors>{});
  return tiles;
}

}  // namespace troupe::internal
