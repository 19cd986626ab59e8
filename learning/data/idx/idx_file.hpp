#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "learning/base/shape.hpp"
#include "learning/data/content_stream.hpp"

namespace troupe::internal {

/// An IDX file of unsigned bytes, plain or gzip. Errors are `bad_input` and name the file.
///
/// The file is two zero bytes, a byte for the element type, a byte for the count of dimensions,
/// each dimension in 32 big-endian bits, and then the elements in row-major order.
class idx_file {
 public:
  /// Reads and checks the header.
  explicit idx_file(std::filesystem::path file);

  const std::filesystem::path& path() const { return file_; }

  /// At least one, and each at least 1. The first counts the rows.
  const shape& dimensions() const { return dimensions_; }

  std::size_t rows_left() const { return static_cast<std::size_t>(dimensions_[0]) - rows_read_; }

  /// Refuses a file that could not be read whole.
  void require_fits_memory() const;

  /// Replaces `out` with the next `count` rows. Memory grows with what the file holds, whatever it
  /// claims. The read that takes the last row checks the end of the file too.
  void read_rows(std::size_t count, std::vector<std::uint8_t>& out);

 private:
  void read_dimensions(std::size_t count);
  void require_end();

  std::filesystem::path file_;
  content_stream content_;
  shape dimensions_;
  std::size_t rows_read_ = 0;
};

/// Whether the product of these positive dimensions is at most `most`. It cannot overflow.
bool holds_at_most(const shape& dimensions, std::int64_t most);

/// The shape of a row, with a channel added to [height, width]. Refuses a file that holds no
/// images. Its `labels`, if it has any, serve to tell whether the two are swapped.
shape image_shape(const idx_file& images, const idx_file* labels);

/// Refuses a file that does not hold one label for each image.
void require_labels_of(const idx_file& images, const idx_file& labels);

/// Turns bytes into as many floats from 0 to 1.
void scale_to_unit(std::span<const std::uint8_t> bytes, float* out);

}  // namespace troupe::internal
