#include "learning/storage/run_label.hpp"

#include <gmock/gmock.h>

#include "learning/base/file_io.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

TEST(run_label, stores_its_origin_as_the_hash_in_hexadecimal_and_the_updates) {
  const scratch_folder run;
  write_run_label(run.path(), {.id = "id", .origin = run_origin{0xAB, 19}});
  EXPECT_THAT(std::string(mapped_file(run.path() / "run.json").text()),
              testing::HasSubstr(R"("origin": "00000000000000ab 19")"));
  const run_origin origin = read_run_label(run.path()).value().origin.value();
  EXPECT_EQ(origin.paths_hash, 0xABU);
  EXPECT_EQ(origin.earlier_updates, 19U);

  write_run_label(run.path(), {.id = "id"});
  EXPECT_FALSE(read_run_label(run.path()).value().origin);
}

}  // namespace
}  // namespace troupe::internal
