#include "learning/data/hive_parts.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(hive_parts, are_the_folders_with_a_name_and_a_value) {
  EXPECT_THAT(hive_parts("/logs/day=2024-01-01/=x/old=1/../site=a=b/part=0.csv"),
              ElementsAre(Pair("day", "2024-01-01"), Pair("site", "a=b")));
  EXPECT_THAT(hive_parts("-"), ElementsAre());
}

TEST(hive_parts, are_read_as_spark_escapes_them) {
  EXPECT_THAT(
      hive_parts("/a%3Db=10%3a30 K%C3%B6ln+/c=__HIVE_DEFAULT_PARTITION__/d=5%/e=%ab%2/f"),
      ElementsAre(Pair("a=b", "10:30 Köln+"), Pair("c", ""), Pair("d", "5%"), Pair("e", "%ab%2")));
}

}  // namespace
}  // namespace troupe::internal
