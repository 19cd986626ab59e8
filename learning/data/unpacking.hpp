#pragma once

#include <memory>
#include <string>

#include "learning/data/byte_source.hpp"

namespace troupe::internal {

/// The bytes of a file, and how they were packed.
struct unpacked_bytes {
  std::unique_ptr<byte_source> source;
  /// Such as `gzip` or `zip`. Empty if they were not.
  std::string packing;
};

/// Unpacks gzip, bzip2, xz, zstd and lz4, and the only file of a zip or tar archive. Other bytes
/// stay as they are. Checksums have been verified once the result has ended.
unpacked_bytes unpack(std::unique_ptr<byte_source> stored);

}  // namespace troupe::internal
