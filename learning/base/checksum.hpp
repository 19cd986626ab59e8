#pragma once

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "learning/base/file_io.hpp"

namespace troupe::internal {

/// As files store it: 16 hexadecimal digits.
inline std::string checksum_digits(std::uint64_t checksum) {
  return fmt::format("{:016x}", checksum);
}

/// XXH3-64, by the widest vector instructions that the CPU has.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed = 0);

/// The same of bytes that come piece by piece.
class running_checksum {
 public:
  running_checksum() { XXH3_64bits_reset(state_.get()); }

  void add(std::span<const std::byte> bytes);

  /// Adds a file from `offset` to its end, and leaves none of that resident.
  void add(const mapped_file& file, std::size_t offset = 0) {
    constexpr std::size_t piece_bytes = std::size_t{1} << 20U;
    for (std::span<const std::byte> rest = file.bytes().subspan(offset); !rest.empty();) {
      const auto piece = rest.first(std::min(piece_bytes, rest.size()));
      add(piece);
      file.release(piece);
      rest = rest.subspan(piece.size());
    }
  }

  std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

}  // namespace troupe::internal
