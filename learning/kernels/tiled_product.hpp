#pragma once

// Matrix products in which each element is one chain of multiply-adds, from its start through its
// terms in order. Its bits therefore depend on its own row and column alone: not on the sizes, the
// runs, the threads, or which of the methods below computes it. No dimension may be 0.

#include "learning/kernels/matrix_view.hpp"
#include "learning/kernels/product_tiles.hpp"
#include "learning/kernels/threads.hpp"

namespace troupe::internal {

struct tiled_product {
  matrix_view left;
  matrix_view right;
  product_target target;
  const product_tiles* tiles = &chosen_product_tiles();

  std::size_t rows() const { return left.rows(); }
  std::size_t depth() const { return left.columns(); }
  std::size_t columns() const { return right.columns(); }

  tiled_product with_rows(range part) const {
    return {left.with_rows(part), right, target.from(part.first, 0), tiles};
  }
  tiled_product with_columns(range part) const {
    return {left, right.with_columns(part), target.from(0, part.first), tiles};
  }
  /// It continues the sums of the terms before `part`.
  tiled_product with_terms(range part) const {
    return {left.with_columns(part), right.with_rows(part),
            part.first == 0 ? target : target.continued(), tiles};
  }
};

/// By the method that is likely to be fastest, on all kernel threads.
void multiply(const tiled_product& product);

/// The same on the calling thread.
void multiply_alone(const tiled_product& product);

/// Reads the left factor where it lies, and packs the right one into panels.
void multiply_densely(const tiled_product& product);

/// Computes the transpose that way, so that it is the left factor that is packed. A few rows of a
/// batch then need no packed weights.
void multiply_transposed(const tiled_product& product);

/// Skips the left factor's zeros, which are most of what a `relu` gives in either direction.
void multiply_sparsely(const tiled_product& product);

/// Copies `right` into a panel whose rows are `width` long, and fills them up with zeros.
void pack_panel(const matrix_view& right, std::size_t width, float* panel);

/// Calls `visit` for the fewest parts of [0, count) that are no longer than `longest`. They are
/// about equal, and all but the last are a multiple of `step`, as `longest` must be.
template <class Visit>
void for_each_part(std::size_t count, std::size_t longest, std::size_t step, Visit visit) {
  const std::size_t steps = (count + step - 1) / step;
  const std::size_t parts = (count + longest - 1) / longest;
  for (std::size_t part = 0; part < parts; ++part) {
    const range own = even_part(steps, parts, part);
    visit(range{own.first * step, std::min(own.end() * step, count) - own.first * step});
  }
}

/// Calls `work(rows, columns)` for each kernel thread's part of a result, unless waking them would
/// take longer than the product. Each thread reads one factor whole, so the other is the larger.
template <class Work>
void share_product(std::size_t rows, std::size_t depth, std::size_t columns, Work work) {
  const auto do_part = [&](range part) {
    if (part.count > 0)
      work(rows >= columns ? part : range{0, rows}, rows >= columns ? range{0, columns} : part);
  };
  if (rows * depth * columns < std::size_t{1} << 18U)
    work(range{0, rows}, range{0, columns});
  else
    share_among_threads(std::max(rows, columns), std::cref(do_part));
}

}  // namespace troupe::internal
