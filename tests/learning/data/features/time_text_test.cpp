#include "learning/data/features/time_text.hpp"

#include <gtest/gtest.h>

#include <array>

namespace troupe::internal {
namespace {

std::string outcome(parsed_time time) {
  constexpr std::array problems{"", "malformed", "needs day_first", "needs unit"};
  return time.status == time_status::fine ? spell_time(time.value, true)
                                          : problems.at(static_cast<std::size_t>(time.status));
}

std::string time_in(std::string_view text, std::optional<bool> day_first = {}) {
  return outcome(parse_time(text, day_first));
}

std::string time_in(std::int64_t number, std::optional<time_unit> unit = {}) {
  return outcome(time_of_number(number, 0, unit));
}

TEST(time_text, reads_a_time_as_people_write_it) {
  for (const char* text : {"2024-01-31 22:05:00",
                           "2024-01-31T22:05",
                           "2024-01-31T22:05:00.000Z",
                           "2024/1/31 22:05",
                           "2024.01.31 22:05:00 UTC",
                           "2024-02-01T03:35:00+05:30",
                           "2024-01-31 17:05:00 -0500",
                           "2024-01-31 23:05:00+01",
                           "2024-01-31T23:05:00+01:00[Europe/Paris]",
                           "20240131T220500Z",
                           "31/01/2024 22:05",
                           "31.01.2024 22:05:00",
                           "1/31/2024 10:05 PM",
                           "1/31/2024, 10:05:00\u202FPM",
                           "1-31-2024 10:05:00pm",
                           "31 Jan 2024 22:05",
                           "January 31st, 2024 at 10:05 p.m.",
                           "31-JAN-24 22:05",
                           "Wed, 31 Jan 2024 22:05:00 GMT",
                           "31/Jan/2024:23:05:00 +0100",
                           "Wed Jan 31 22:05:00 +0000 2024",
                           "Wed Jan 31 2024 23:05:00 GMT+0100 (CET)"})
    EXPECT_EQ(time_in(text), "2024-01-31 22:05:00") << text;
  EXPECT_EQ(time_in("2024-02-29"), "2024-02-29 00:00:00");
  EXPECT_EQ(time_in("Sept 5 2024 12 AM"), "2024-09-05 00:00:00");
  EXPECT_EQ(time_in("1969-12-31 23:59:59.1234567"), "1969-12-31 23:59:59.123456");
}

TEST(time_text, never_guesses_day_and_month) {
  for (const char* text : {"03/04/2024", "3.4.2024 10:00", "13/04/24"})
    EXPECT_EQ(time_in(text), "needs day_first") << text;
  EXPECT_EQ(time_in("04/04/2024"), "2024-04-04 00:00:00");
  EXPECT_EQ(time_in("03/04/2024", true), "2024-04-03 00:00:00");
  EXPECT_EQ(time_in("03/04/24", false), "2024-03-04 00:00:00");
  EXPECT_EQ(time_in("13/04/2024", false), "malformed");
  EXPECT_EQ(time_in("2024-03-04", true), "2024-03-04 00:00:00");
}

TEST(time_text, refuses_what_no_calendar_has) {
  for (const char* text :
       {"2023-02-29", "2024-13-01", "2024-01", "10:00", "2024-01-31 24:00", "2024-01-31 13:00 PM",
        "2024-01-31 10:00 EST", "2024-01-31 10:0", "Jan Feb 1 2024", "yesterday",
        "2024-01-31 10:00 11:00", "0000-01-01", "2024-01-31_22-05"})
    EXPECT_EQ(time_in(text), "malformed") << text;
}

TEST(time_text, tells_a_numbers_unit_by_its_size_unless_that_is_ambiguous) {
  for (const std::int64_t scale : {1L, 1'000L, 1'000'000L, 1'000'000'000L})
    EXPECT_EQ(time_in(1'706'738'700 * scale), "2024-01-31 22:05:00");
  EXPECT_EQ(time_in(-1'000'000'000), "1938-04-24 22:13:20");
  EXPECT_EQ(time_in(20'240'131), "2024-01-31 00:00:00");
  EXPECT_EQ(time_in(20'240'131'220'500), "2024-01-31 22:05:00");
  for (const std::int64_t number : {0L, 45'322L, 14'102'123L, 2'024'013'122L, 202'401'312'205L})
    EXPECT_EQ(time_in(number), "needs unit") << number;
  EXPECT_EQ(time_in(3600, time_unit::seconds), "1970-01-01 01:00:00");
  EXPECT_EQ(time_in(2'024'013'122, time_unit::digits), "2024-01-31 22:00:00");
  EXPECT_EQ(time_in(14'102'123, time_unit::short_digits), "2014-10-21 23:00:00");
  EXPECT_EQ(outcome(time_of_number(45'322, 0.0416666666, time_unit::spreadsheet)),
            "2024-01-31 01:00:00");
  EXPECT_EQ(time_in(INT64_MAX, time_unit::seconds), "malformed");
}

}  // namespace
}  // namespace troupe::internal
