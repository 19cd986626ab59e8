#include "learning/base/checksum.hpp"

#if defined(__x86_64__)
// It renames the functions to those that go beyond SSE2, which give the same values.
#include <xxh_x86dispatch.h>
#endif

namespace troupe::internal {
namespace {

/// Debian's build of those functions returns with the upper halves of the registers in use. The
/// next SSE instruction would then wait longer than a row takes to hash.
void end_wide_vectors() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx"))
    asm volatile("vzeroupper");
#endif
}

}  // namespace

std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  const std::uint64_t checksum = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  end_wide_vectors();
  return checksum;
}

void running_checksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
  end_wide_vectors();
}

}  // namespace troupe::internal
