// A tile's rows of the left factor stay in the first cache while the panels pass by from the
// second.

#include "learning/kernels/buffer.hpp"
#include "learning/kernels/tiled_product.hpp"

namespace troupe::internal {
namespace {

constexpr std::size_t most_packed_values = std::size_t{64} << 10U;
/// So many rows of the left factor pass all panels before the next do.
constexpr std::size_t dense_strip_rows = 8 * product_tiles::dense_rows;
/// Rows that lie further apart than this evict each other from the first cache.
constexpr std::size_t longest_close_stride = 64;
/// So few rows of the left factor read a panel too seldom to repay its packing.
constexpr std::size_t most_unpacked_rows = 3 * product_tiles::dense_rows;
/// They read so many rows of the right factor side by side, each from one end to the other.
constexpr std::size_t unpacked_terms = 16;

panel_set panels_of(const tiled_product& product) {
  const std::size_t width = product.tiles->dense_vectors * product.tiles->lanes;
  const std::size_t depth = product.depth();
  const std::size_t columns = product.columns();
  // Packing gains nothing if its rows lie close together, or are read only once.
  const row_block stored = product.right.only_block();
  if (!product.right.is_transposed() && stored.rows > 0 && columns % product.tiles->lanes == 0 &&
      (stored.stride <= longest_close_stride || product.rows() <= product_tiles::dense_rows))
    return {stored.first, stored.stride, width, depth, columns};

  static thread_local buffer<float> room;
  float* const packed = room.room_for((columns + width) * depth).data();
  for (std::size_t first = 0; first < columns; first += width) {
    pack_panel(product.right.with_columns({first, std::min(width, columns - first)}), width,
               packed + first * depth);
  }
  return {packed, width, width * depth, depth, columns};
}

/// In tiles of one height.
void multiply_by_all_panels(const product_tiles& tiles, dense_tiles_task task, std::size_t height) {
  const std::size_t width = tiles.dense_vectors * tiles.lanes;
  const std::size_t rest = task.right.columns % width;
  task.right.columns -= rest;
  if (task.right.columns > 0)
    tiles.dense[tiles.dense_vectors - 1][height - 1](task);
  if (rest > 0) {
    task.target = task.target.from(0, task.right.columns);
    task.right.first += task.right.columns / width * task.right.panel_stride;
    task.right.columns = rest;
    tiles.dense[tiles.vectors_for(rest) - 1][height - 1](task);
  }
}

void multiply_rows(const product_tiles& tiles, const dense_tiles_task& task) {
  for (std::size_t row = 0; row < task.rows;) {
    const std::size_t remaining = task.rows - row;
    const std::size_t height = std::min(remaining, product_tiles::dense_rows);
    const std::size_t count = std::min(remaining / height * height, dense_strip_rows);
    multiply_by_all_panels(tiles,
                           {count, task.left + row * task.row_stride, task.row_stride,
                            task.term_stride, task.right, task.target.from(row, 0)},
                           height);
    row += count;
  }
}

void multiply_by_panels(const tiled_product& product, const panel_set& panels) {
  const product_tiles& tiles = *product.tiles;
  if (!product.left.is_transposed()) {
    product.left.for_each_block([&](const row_block& block, std::size_t before) {
      multiply_rows(tiles, {block.rows, block.first, block.stride, 1, panels,
                            product.target.from(before, 0)});
    });
    return;
  }
  const row_block stored = product.left.only_block();
  if (stored.rows > 0 && (stored.stride <= longest_close_stride || stored.rows <= 16)) {
    multiply_rows(tiles, {product.rows(), stored.first, 1, stored.stride, panels, product.target});
    return;
  }
  static thread_local buffer<float> room;
  const std::size_t stride = panels.depth / 16 * 16 + 16;
  float* const strip = room.room_for(dense_strip_rows * stride).data();
  for (std::size_t first = 0; first < product.rows(); first += dense_strip_rows) {
    const range rows{first, std::min(dense_strip_rows, product.rows() - first)};
    product.left.with_rows(rows).copy_to(strip, stride);
    multiply_rows(tiles, {rows.count, strip, stride, 1, panels, product.target.from(first, 0)});
  }
}

bool reads_right_in_place(const tiled_product& product) {
  return product.rows() <= most_unpacked_rows && !product.left.is_transposed() &&
         !product.right.is_transposed() && product.columns() > longest_close_stride &&
         product.columns() % product.tiles->lanes == 0;
}

void multiply_in_place(const tiled_product& product) {
  const std::size_t width = product.tiles->dense_vectors * product.tiles->lanes;
  product.right.for_each_block([&](const row_block& block, std::size_t before) {
    for_each_part(block.rows, unpacked_terms, 1, [&](range terms) {
      multiply_by_panels(product.with_terms({before + terms.first, terms.count}),
                         {block.first + terms.first * block.stride, block.stride, width,
                          terms.count, block.columns});
    });
  });
}

}  // namespace

void pack_panel(const matrix_view& right, std::size_t width, float* panel) {
  if (right.columns() < width)
    std::fill_n(panel, right.rows() * width, 0.0F);
  right.copy_to(panel, width);
}

void multiply_densely(const tiled_product& product) {
  if (reads_right_in_place(product)) {
    multiply_in_place(product);
    return;
  }
  const std::size_t width = product.tiles->dense_vectors * product.tiles->lanes;
  // A transposed left factor is copied again for each set of panels, so it gets wider sets.
  const std::size_t longest = product.left.is_transposed() ? 128 : 512;
  for_each_part(product.depth(), longest, 8, [&](range terms) {
    const std::size_t most_columns = most_packed_values / terms.count / width * width;
    for_each_part(product.columns(), most_columns, width, [&](range columns) {
      const tiled_product part = product.with_terms(terms).with_columns(columns);
      multiply_by_panels(part, panels_of(part));
    });
  });
}

void multiply_transposed(const tiled_product& product) {
  static thread_local buffer<float> room;
  const std::size_t rows = product.rows();
  const std::size_t widest = (most_packed_values / rows / dense_strip_rows + 4) * dense_strip_rows;
  for_each_part(product.columns(), widest, product_tiles::dense_rows, [&](range columns) {
    const tiled_product part = product.with_columns(columns);
    const product_target& target = part.target;
    float* const sums = room.room_for(rows * columns.count).data();
    if (target.start != nullptr)
      transpose_block({target.start, target.start_stride, rows, columns.count}, sums, rows);
    multiply_densely({part.right.transposed(),
                      part.left.transposed(),
                      {sums, rows, target.start == nullptr ? nullptr : sums, rows},
                      part.tiles});
    transpose_block({sums, rows, columns.count, rows}, target.out, target.stride);
  });
}

}  // namespace troupe::internal
