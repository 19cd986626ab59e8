#include "learning/base/checksum.hpp"

#include <gtest/gtest.h>

#include <string>

namespace troupe::internal {
namespace {

TEST(checksum, is_what_plain_xxh3_gives) {
  std::string text;
  running_checksum running;
  for (std::size_t more = 0; more < 100; ++more) {
    text.append(more, static_cast<char>(more));
    const auto bytes = std::as_bytes(std::span{text});
    running.add(bytes.last(more));
    ASSERT_EQ(running.value(), XXH3_64bits(text.data(), text.size()));
    ASSERT_EQ(checksum_of(bytes), running.value());
    ASSERT_EQ(checksum_of(bytes, more), XXH3_64bits_withSeed(text.data(), text.size(), more));
  }
}

}  // namespace
}  // namespace troupe::internal
