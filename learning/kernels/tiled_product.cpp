// Costs are counted in multiply-adds of one vector. Packing or transposing one element takes about
// as long as one of those.

#include "learning/kernels/tiled_product.hpp"

#include "learning/base/vectorised.hpp"

namespace troupe::internal {
namespace {

TROUPE_VECTORISED std::size_t count_nonzeros(const float* values, std::size_t count) {
  std::uint32_t found = 0;
  for (std::size_t index = 0; index < count; ++index)
    found += values[index] != 0 ? 1 : 0;
  return found;
}

/// The share of its elements that are not zero, judged by a few rows as they are stored.
double sampled_density(const matrix_view& factor) {
  const std::size_t stored_rows = factor.is_transposed() ? factor.columns() : factor.rows();
  const std::size_t step = stored_rows / 8 + 1;
  std::size_t next = 0;
  std::size_t seen = 0;
  std::size_t nonzeros = 0;
  factor.for_each_block([&](const row_block& block, std::size_t before) {
    for (; next < before + block.rows; next += step) {
      nonzeros += count_nonzeros(block.first + (next - before) * block.stride, block.columns);
      seen += block.columns;
    }
  });
  return static_cast<double>(nonzeros) / static_cast<double>(seen);
}

double dense_cost(const product_tiles& tiles, std::size_t rows, std::size_t depth,
                  std::size_t columns) {
  // A tile of one vector waits for its sums.
  const double vectors = std::max(static_cast<double>(tiles.vectors_for(columns)), 1.4);
  return static_cast<double>(depth) *
         (static_cast<double>(rows) * vectors + static_cast<double>(columns));
}

double sparse_cost(const tiled_product& product, double density) {
  const product_tiles& tiles = *product.tiles;
  const auto rows = static_cast<double>(product.rows());
  const auto depth = static_cast<double>(product.depth());
  // A narrower tile is no faster, since it waits for its sums.
  const auto vectors = static_cast<double>(
      std::max(tiles.vectors_for(product.columns()), product_tiles::sparse_vectors));
  const double passes = 1 + depth *
                                static_cast<double>(product_tiles::sparse_vectors * tiles.lanes) /
                                product_tiles::sparse_panel_values;
  const double listing_and_packing = 1.2 * depth * (rows + static_cast<double>(product.columns()));
  return listing_and_packing + rows * vectors * (6 * passes + 1.5 * density * depth);
}

}  // namespace

void multiply_alone(const tiled_product& product) {
  const std::size_t rows = product.rows();
  const std::size_t columns = product.columns();
  const double direct = dense_cost(*product.tiles, rows, product.depth(), columns);
  const double transposed =
      dense_cost(*product.tiles, columns, product.depth(), rows) +
      static_cast<double>(rows * columns) * (product.target.start == nullptr ? 1.5 : 2.5) +
      (product.right.is_transposed() ? 0 : static_cast<double>(product.depth() * columns));
  // Within a step, dense tiles reach about nine tenths of their peak.
  const double dense = 1.1 * std::min(direct, transposed);
  if (sparse_cost(product, 0) < dense &&
      sparse_cost(product, sampled_density(product.left)) < dense)
    multiply_sparsely(product);
  else if (transposed < direct)
    multiply_transposed(product);
  else
    multiply_densely(product);
}

void multiply(const tiled_product& product) {
  share_product(product.rows(), product.depth(), product.columns(), [&](range rows, range columns) {
    multiply_alone(product.with_rows(rows).with_columns(columns));
  });
}

}  // namespace troupe::internal
