#include "config/address.hpp"

#include "tests/learning/base/damage.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

std::string reprinted(std::string_view text) {
  return to_string(parse_address(text, "--listen"));
}

TEST(address, every_form_is_read) {
  EXPECT_EQ(parse_address("[::1]:80", "--listen"), (address{"::1", 80}));
  EXPECT_EQ(reprinted("Rack-1.example"), "rack-1.example:0");
  EXPECT_EQ(reprinted("127.0.0.1:65535"), "127.0.0.1:65535");
  EXPECT_EQ(reprinted("::1"), "[::1]:0");
  EXPECT_EQ(reprinted("[0:0:0:0:0:0:0:1]"), "[::1]:0");
  EXPECT_EQ(reprinted("[fe80::1%eth0]:7"), "[fe80::1%eth0]:7");
}

TEST(address, a_bad_host_is_refused) {
  for (const auto* text : {"", ":80", "8080", "300.1.1.1", "a b", "[::1", "[::1]80", "[host]:1",
                           ":::", "a:b:c", "tcp://host", "tcp://host:1", "fe80::1%"})
    EXPECT_THAT(error_from([&] { reprinted(text); }), testing::HasSubstr("is not an address"))
        << text;
}

TEST(address, a_bad_port_is_refused) {
  for (const auto* text : {"host:", "host:65536", "host:-1", "host:80x", "[::1]:"})
    EXPECT_THAT(error_from([&] { reprinted(text); }), testing::StartsWith("--listen: the port"))
        << text;
}

TEST(address, loopback_is_told_from_its_lookalikes) {
  for (const auto* host : {"localhost", "127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(is_loopback(host)) << host;
  for (const auto* host : {"", "127.example", "localhost.example", "192.0.2.1", "::", "::11"})
    EXPECT_FALSE(is_loopback(host)) << host;
}

TEST(address, wildcards_are_known_in_both_families) {
  EXPECT_TRUE(is_wildcard("0.0.0.0"));
  EXPECT_TRUE(is_wildcard("0::0"));
  EXPECT_FALSE(is_wildcard("::1"));
}

TEST(address, a_damaged_one_is_refused_or_prints_as_itself) {
  int accepted = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    address parsed;
    try {
      parsed = parse_address(damaged(seed % 2 == 0 ? "[fe80::1]:80" : "a.example:8", seed), "key");
    } catch (const error& refusal) {
      EXPECT_THAT(refusal.what(), testing::StartsWith("key: ")) << seed;
      continue;
    }
    EXPECT_EQ(parse_address(to_string(parsed), "key"), parsed) << seed;
    ++accepted;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace troupe::internal
