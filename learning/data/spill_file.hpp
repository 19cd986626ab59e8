#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// Where some bytes lie in a file.
struct byte_range {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Fills `out` from `offset` on, as far as the file goes, and returns how many bytes that were.
/// Errors are `failure` and begin with `name`.
std::size_t read_at(const file_descriptor& file, std::string_view name, std::uint64_t offset,
                    std::span<std::byte> out);

/// Compressed pieces in an unnamed temporary file, which is made on first use. Errors are
/// `failure`.
class spill_file {
 public:
  byte_range write(std::string_view piece);

  /// Appends a piece to `out`. Threads and forked processes may read at once.
  void read(byte_range where, std::string& out) const;

 private:
  std::string name() const { return "the temporary file in " + folder_; }

  file_descriptor descriptor_;
  std::string folder_ = folder_for_temporaries();
  std::uint64_t size_ = 0;
};

}  // namespace troupe::internal
