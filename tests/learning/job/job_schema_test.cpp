#include "learning/job/job_schema.hpp"

#include <gtest/gtest.h>

#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

TEST(job_schema, the_committed_file_is_current) {
  EXPECT_TRUE(contents_of(TROUPE_SOURCE_DIR "/config/job.schema.json") == job_schema())
      << "The declarations have changed. Renew the file: troupe schema > config/job.schema.json";
}

}  // namespace
}  // namespace troupe::internal
