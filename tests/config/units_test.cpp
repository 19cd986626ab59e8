#include "config/units.hpp"

#include "tests/learning/base/damage.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

TEST(units, durations_are_read_in_every_unit) {
  EXPECT_EQ(parse_duration("30s", "key"), 30s);
  EXPECT_EQ(parse_duration("500ms", "key"), 500ms);
  EXPECT_EQ(parse_duration("10m", "key"), 10min);
  EXPECT_EQ(parse_duration("1h", "key"), 1h);
  EXPECT_EQ(parse_duration("2d", "key"), 48h);
  EXPECT_EQ(parse_duration("1.5 s", "key"), 1500ms);
  EXPECT_EQ(parse_duration("0.29s", "key"), 290ms);
  EXPECT_EQ(parse_duration("3m20s", "key"), 200s);
}

TEST(units, malformed_durations_are_refused) {
  for (const auto* text : {"", "30", "s", "-1s", "1.2.3s", "1sec", "1s2", "1e3s", "infs", "1M"})
    EXPECT_THAT(error_from([&] { parse_duration(text, "key"); }), StartsWith("key: \"")) << text;
  EXPECT_THAT(error_from([] { parse_duration("99999999999999999999h", "key"); }),
              HasSubstr("longer than a year"));
}

TEST(units, sizes_are_binary_however_they_are_spelt) {
  EXPECT_EQ(parse_size("256MB", "key"), 268'435'456);
  EXPECT_EQ(parse_size("1.5 GiB", "key"), 1'610'612'736);
  EXPECT_EQ(parse_size("64k", "key"), 65'536);
  EXPECT_EQ(parse_size("640 B", "key"), 640);
  EXPECT_EQ(parse_size("7", "key"), 7);
}

TEST(units, malformed_sizes_are_refused) {
  for (const auto* text : {"", "MB", "1Mxyz", "-1K", "1.2.3k", "1iB", "1e3"})
    EXPECT_THAT(error_from([&] { parse_size(text, "key"); }), HasSubstr("is not a size")) << text;
  for (const auto* text : {"0k", "99999999999P"})
    EXPECT_THAT(error_from([&] { parse_size(text, "key"); }), HasSubstr("is not between")) << text;
}

TEST(units, durations_print_as_they_are_read) {
  for (const auto* text : {"0s", "7ns", "40us", "500ms", "10s", "2.5s", "3m20s", "10m", "1h5m"})
    EXPECT_EQ(format_duration(parse_duration(text, "key")), text);
  EXPECT_EQ(format_duration(-2s), "-2s");
}

TEST(units, rounding_carries_into_the_next_unit) {
  EXPECT_EQ(format_duration(999'700us), "1s");
  EXPECT_EQ(format_duration(59'970ms), "1m");
  EXPECT_EQ(format_duration(3'599'700ms), "1h");
  EXPECT_EQ(format_size((1 << 20) - 1), "1.0 MiB");
}

TEST(units, sizes_print_in_binary_units) {
  EXPECT_EQ(format_size(640), "640 B");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_size(2 << 20), "2.0 MiB");
  EXPECT_EQ(format_size(~std::uint64_t{0}), "16.0 EiB");
}

TEST(units, random_values_are_read_exactly_and_printed_closely) {
  const random_stream random(1, "units");
  for (std::uint64_t draw = 0; draw < 2000; ++draw) {
    const std::uint64_t count = 1 + random.branch(0).below(draw, 100'000);
    const std::uint64_t power = random.branch(1).below(draw, 4);
    EXPECT_EQ(parse_size(fmt::format("{}{}B", count, "kMGT"[power]), "key"),
              count << 10 * (power + 1));
    const duration length(random.branch(2).bits(draw) >> (11 + draw % 53));
    EXPECT_EQ(parse_duration(fmt::format("{}ns", length.count()), "key"), length);
    const duration printed = parse_duration(format_duration(length), "key");
    EXPECT_LE(std::chrono::abs(printed - length), length / 2) << length.count();
  }
}

TEST(units, a_damaged_value_is_in_range_or_refused_by_its_key) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    try {
      if (seed % 2 == 0) {
        EXPECT_THAT(parse_size(damaged("1000.5 PiB", seed), "key"),
                    testing::AllOf(testing::Ge(1U), testing::Le(std::uint64_t{1} << 60U)));
      } else {
        const duration length = parse_duration(damaged("300d12.5h", seed), "key");
        EXPECT_TRUE(length >= 0s && length <= 24h * 365) << seed;
      }
    } catch (const error& refusal) {
      EXPECT_THAT(refusal.what(), StartsWith("key: ")) << seed;
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(1000), testing::Lt(1950)));
}

}  // namespace
}  // namespace troupe::internal
