#include "learning/kernels/copying.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace troupe::internal {
namespace {

TEST(copying, writes_exactly_its_bytes_at_any_alignment) {
  std::vector<std::byte> source(5000);
  for (std::size_t index = 0; index < source.size(); ++index)
    source[index] = static_cast<std::byte>(1 + index % 251);
  for (const auto copy : {copy_for_another_core, copy_from_another_core}) {
    for (const std::size_t size : {0, 1, 4095, 4096, 4097, 4159, 4160}) {
      for (std::size_t offset = 0; offset <= 64; ++offset) {
        const auto from = std::span{source}.subspan(offset * 7 % 64, size);
        std::vector<std::byte> expected(source.size());
        std::vector<std::byte> got(source.size());
        std::ranges::copy(from, &expected[offset]);
        copy(std::span{got}.subspan(offset, size), from);
        ASSERT_TRUE(got == expected) << size << " bytes at " << offset;
      }
    }
  }
}

}  // namespace
}  // namespace troupe::internal
