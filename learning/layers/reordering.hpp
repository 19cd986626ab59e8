#pragma once

#include <cstddef>
#include <span>

#include "learning/base/shape.hpp"
#include "learning/kernels/buffer.hpp"
#include "learning/kernels/matrix.hpp"

namespace troupe::internal {

/// Gives a kernel its tensors in the order that it needs: with each [rows, columns] matrix
/// transposed. Where that changes nothing, the kernel gets the tensors themselves.
class reordering {
 public:
  reordering(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns) {}

  /// The order in which dimension `axis` of `row_shape` comes last.
  static reordering with_last(const shape& row_shape, std::size_t axis) {
    const bool is_image = row_shape.size() == 3;
    if (is_image && axis == 0)
      return {1, 1};
    std::size_t stride = is_image ? row_shape[0] : 1;
    for (std::size_t later = axis + 1; later < row_shape.size(); ++later)
      stride *= row_shape[later];
    return {static_cast<std::size_t>(row_shape[axis]), stride};
  }

  /// Each of these three has memory of its own, which lasts until its next call.
  std::span<const float> values(std::span<const float> stored) { return read(stored, values_); }
  std::span<const float> gradient(std::span<const float> stored) { return read(stored, gradient_); }

  /// Has `kernel` write to a span in its own order, and leaves the result in `stored`.
  template <class Kernel>
  void write(std::span<float> stored, Kernel kernel) {
    if (changes_nothing()) {
      kernel(stored);
      return;
    }
    const std::span<float> written = result_.room_for(stored.size());
    kernel(written);
    transpose_each(written, columns_, rows_, stored);
  }

 private:
  bool changes_nothing() const { return rows_ == 1 || columns_ == 1; }

  std::span<const float> read(std::span<const float> stored, buffer<float>& memory) const {
    if (changes_nothing())
      return stored;
    const std::span<float> copied = memory.room_for(stored.size());
    transpose_each(stored, rows_, columns_, copied);
    return copied;
  }

  std::size_t rows_;
  std::size_t columns_;
  buffer<float> values_;
  buffer<float> gradient_;
  buffer<float> result_;
};

}  // namespace troupe::internal
