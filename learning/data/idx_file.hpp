#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "learning/data/content_stream.hpp"
#include "learning/shape.hpp"

namespace troupe::internal {

/// An IDX file of unsigned bytes, plain or gzip. Errors are `bad_input` and name the file.
///
/// The file is two zero bytes, a byte for the element type, a byte for the count of dimensions,
/// each dimension in 32 big-endian bits, and then the elements in row-major order.
class idx_file {
 public:
  /// Reads and checks the header.
  explicit idx_file(std::filesystem::path file);

  /// At least one, and each at least 1. The first counts the rows.
  const shape& dimensions() const { return dimensions_; }

  /// Reads all elements, once. Memory grows with what the file holds, whatever it claims.
  std::vector<std::uint8_t> read_elements();

 private:
  void read_dimensions(std::size_t count);

  std::filesystem::path file_;
  content_stream content_;
  shape dimensions_;
};

}  // namespace troupe::internal
