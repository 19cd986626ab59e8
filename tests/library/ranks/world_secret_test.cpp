#include "library/ranks/world_secret.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

TEST(world_secret, is_read_only_from_a_private_file_that_ends_with_it) {
  const secret_source rank = secret_for_rank({});
  std::optional<world_secret> secret(std::in_place, communicator_options{});
  const secret_source tracker = secret->for_tracker();
  const world_secret next({});
  EXPECT_EQ(rank.read(tracker.name).value(), tracker.read(tracker.name).value());
  EXPECT_NE(rank.read(tracker.name), rank.read(next.for_tracker().name));
  const std::filesystem::path file = fmt::format("/tmp/troupe-secret-{:016x}", tracker.name);
  std::filesystem::permissions(file, std::filesystem::perms{0644});
  EXPECT_FALSE(rank.read(tracker.name));
  secret.reset();
  EXPECT_FALSE(std::filesystem::exists(file));
  // Anyone can claim to be a Tracker that has no secret.
  EXPECT_FALSE(rank.read(0));
  EXPECT_EQ(secret_for_rank({.insecure = true}).read(0), "");
}

}  // namespace
}  // namespace troupe::internal
