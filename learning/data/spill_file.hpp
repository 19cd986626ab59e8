#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// Where some bytes lie in a file.
struct byte_range {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Reads `where` into `out`, or as much of it as the file has. Errors are `failure` and begin with
/// `name`.
void read_range(const file_descriptor& file, std::string_view name, byte_range where,
                std::string& out);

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
