#pragma once

#include <cstddef>
#include <span>

#include "config/precision.hpp"

namespace troupe::internal {

/// A dense row-major matrix, or the transpose of one, as a factor of a product.
struct matrix {
  const float* elements = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool is_transposed = false;

  matrix transposed() const { return {elements, columns, rows, !is_transposed}; }
};

enum class product_mode { overwrite, accumulate };

struct product_options {
  product_mode mode = product_mode::overwrite;
  /// Added to each row of the result, unless it is empty.
  std::span<const float> bias;
  /// Sums are float32 either way, and so are the factors of a very thin product.
  precision factors = precision::float32;
  /// How many products there are. Their factors and results each lie one after another.
  std::size_t count = 1;
};

/// out = left × right, or out += left × right. No dimension may be 0.
void multiply(const matrix& left, const matrix& right, std::span<float> out,
              const product_options& options = {});

/// Adds `row` to each of the rows that lie one after another in `rows`.
void add_to_rows(std::span<const float> row, std::span<float> rows);

/// Writes the sum of the rows in `rows`, each as long as `out`, added from first to last.
void sum_rows(std::span<const float> rows, std::span<float> out);

/// The same, added to what `sums` holds.
void add_rows(std::span<const float> rows, std::span<float> sums);

/// Transposes each of the [rows, columns] matrices that lie one after another in `in`.
void transpose_each(std::span<const float> in, std::size_t rows, std::size_t columns,
                    std::span<float> out);

}  // namespace troupe::internal
